#pragma once

// A pickle is a program for a stack machine, and Python's machine calls any function that the program names. This one
// only writes down what would have been called, so a file can describe data but can never run anything.

#include <dren/data/io/bytes.h>

#include <deque>
#include <string_view>
#include <vector>

namespace dren::weights {

/// A Python value. Values may be shared, and may form cycles.
struct Pickled {
  enum class Kind {
    other,      ///< None, a float or a huge integer: nothing that a tensor is made from.
    integer,    ///< Or a bool.
    string,     ///< Or bytes.
    global,     ///< The name of a class or a function, in `text`, from `module`.
    container,  ///< A tuple, list, set or dictionary.
    call,       ///< The object that `callee(*arguments)` would return. Like a container, it can be filled afterwards.
    reference,  ///< A "persistent id", in `arguments`: something kept outside the pickle.
  };

  Kind kind = Kind::other;
  int64_t integer = 0;
  std::string_view text, module;
  std::vector<const Pickled*> items;
  std::vector<const Pickled*> entries;  ///< Key, value, key, value...
  const Pickled* callee = nullptr;
  const Pickled* arguments = nullptr;
  const Pickled* state = nullptr;  ///< An object's attributes.
};

struct Pickle {
  const Pickled* root = nullptr;
  std::deque<Pickled> values;  ///< Owns them all. Their strings are views of the file.
};

/// Reads one pickle, of protocol 2 to 5, and leaves `reader` after it. Throws InputError.
Pickle read_pickle(ByteReader& reader);

}  // namespace dren::weights
