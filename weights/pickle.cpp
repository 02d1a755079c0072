#include <dren/weights/formats.h>
#include <dren/weights/pickle.h>

#include <algorithm>
#include <map>

namespace dren::weights {
namespace {

using Kind = Pickled::Kind;
using Values = std::vector<const Pickled*>;

/// The binary opcodes, under the names that Python's pickletools prints.
// clang-format off
enum class Opcode : uint8_t {
  proto = 0x80, frame = 0x95, stop = '.', mark = '(', pop = '0', pop_mark = '1',
  none = 'N', newtrue = 0x88, newfalse = 0x89, binint = 'J', binint1 = 'K', binint2 = 'M', long1 = 0x8a, long4 = 0x8b,
  binfloat = 'G', short_binstring = 'U', short_binbytes = 'C', short_binunicode = 0x8c, binstring = 'T', binbytes = 'B',
  binunicode = 'X', binunicode8 = 0x8d, binbytes8 = 0x8e, bytearray8 = 0x96,
  empty_tuple = ')', empty_list = ']', empty_dict = '}', empty_set = 0x8f, tuple = 't', frozenset = 0x91, tuple1 = 0x85,
  tuple2 = 0x86, tuple3 = 0x87, append = 'a', appends = 'e', additems = 0x90, setitem = 's', setitems = 'u',
  binput = 'q', long_binput = 'r', memoize = 0x94, binget = 'h', long_binget = 'j',
  global = 'c', stack_global = 0x93, reduce = 'R', newobj = 0x81, newobj_ex = 0x92, obj = 'o', build = 'b',
  binpersid = 'Q',
};
// clang-format on

void expect(bool condition) { require(condition, "its pickle is damaged"); }

class Machine {
 public:
  explicit Machine(ByteReader& reader) : reader_(reader) {}

  Pickle run() && {
    const size_t start = reader_.rest().size();
    for (int64_t steps = 0;; ++steps) {
      require_header_items(steps);
      require_header_size(start - reader_.rest().size());
      const auto opcode = reader_.read<Opcode>();
      if (opcode == Opcode::stop) return {&top(), std::move(values_)};
      step(opcode);
    }
  }

 private:
  void step(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      case proto: reader_.take(1); break;
      case frame: reader_.take(8); break;
      case mark: marks_.push_back(stack_.size()); break;
      case pop: take(1); break;
      case pop_mark: take_marked(); break;

      case binfloat: reader_.take(8); [[fallthrough]];
      case none: push({}); break;
      case newtrue: push({Kind::integer, 1}); break;
      case newfalse: push({Kind::integer, 0}); break;
      case binint: push({Kind::integer, reader_.read<int32_t>()}); break;
      case binint1: push({Kind::integer, reader_.read<uint8_t>()}); break;
      case binint2: push({Kind::integer, reader_.read<uint16_t>()}); break;
      case long1: push_long(counted<uint8_t>()); break;
      case long4: push_long(counted<uint32_t>()); break;

      case short_binstring:
      case short_binbytes:
      case short_binunicode: push({Kind::string, 0, counted<uint8_t>()}); break;
      case binstring:
      case binbytes:
      case binunicode: push({Kind::string, 0, counted<uint32_t>()}); break;
      case binunicode8:
      case binbytes8:
      case bytearray8: push({Kind::string, 0, counted<uint64_t>()}); break;

      case empty_tuple:
      case empty_list:
      case empty_dict:
      case empty_set: push_container({}); break;
      case tuple:
      case frozenset: push_container(take_marked()); break;
      case tuple1: push_container(take(1)); break;
      case tuple2: push_container(take(2)); break;
      case tuple3: push_container(take(3)); break;
      case append: extend(&Pickled::items, take(1)); break;
      case appends:
      case additems: extend(&Pickled::items, take_marked()); break;
      case setitem: extend(&Pickled::entries, take(2)); break;
      case setitems: extend(&Pickled::entries, take_marked()); break;

      case binput: remember(reader_.read<uint8_t>()); break;
      case long_binput: remember(reader_.read<uint32_t>()); break;
      case memoize: remember(memo_.size()); break;
      case binget: recall(reader_.read<uint8_t>()); break;
      case long_binget: recall(reader_.read<uint32_t>()); break;

      case global: push_global(); break;
      case stack_global: push_global(take(2)); break;
      case reduce:
      case newobj: push_call(take(2)); break;
      case newobj_ex: push_call(take(3)); break;
      case obj:  // An instance of one of Python 2's old classes.
        take_marked();
        push({Kind::container});
        break;
      case build: set_state(take(1)); break;
      case binpersid: push({.kind = Kind::reference, .arguments = take(1)[0]}); break;
      default:
        throw InputError(text("its pickle is damaged, or has the unsupported opcode ", static_cast<int>(opcode)));
    }
  }

  template <class Length>
  std::string_view counted() {
    return reader_.take(reader_.read<Length>());
  }

  std::string_view line() {
    const std::string_view content = reader_.take(reader_.rest().substr(0, 1000).find('\n'));
    reader_.take(1);
    return content;
  }

  Pickled& top() {
    expect(!stack_.empty());
    return *stack_.back();
  }

  Values take(size_t count) {
    expect(count <= stack_.size());
    Values taken(stack_.end() - count, stack_.end());
    stack_.resize(stack_.size() - count);
    return taken;
  }

  Values take_marked() {
    expect(!marks_.empty() && marks_.back() <= stack_.size());
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return take(count);
  }

  void push(Pickled value) { stack_.push_back(&values_.emplace_back(std::move(value))); }
  void push_container(Values items) { push({.kind = Kind::container, .items = std::move(items)}); }
  void push_call(const Values& parts) { push({.kind = Kind::call, .callee = parts[0], .arguments = parts[1]}); }
  void push_global(const Values& parts) { push({Kind::global, 0, parts[1]->text, parts[0]->text}); }

  void push_global() {
    const std::string_view module = line();
    push({Kind::global, 0, line(), module});
  }

  /// Two's complement, in any number of bytes.
  void push_long(std::string_view bytes) {
    if (bytes.size() > sizeof(int64_t)) return push({});
    int64_t value = !bytes.empty() && (bytes.back() & 0x80) != 0 ? -1 : 0;
    std::ranges::copy(bytes, reinterpret_cast<char*>(&value));
    push({Kind::integer, value});
  }

  void extend(Values Pickled::* list, const Values& more) {
    Pickled& target = top();
    expect(target.kind == Kind::container || target.kind == Kind::call);
    (target.*list).insert((target.*list).end(), more.begin(), more.end());
    expect(target.entries.size() % 2 == 0);
  }

  void set_state(const Values& parts) { top().state = parts[0]; }

  void remember(size_t key) { memo_[key] = &top(); }

  void recall(size_t key) {
    expect(memo_.contains(key));
    stack_.push_back(memo_[key]);
  }

  ByteReader& reader_;
  std::deque<Pickled> values_;
  std::vector<Pickled*> stack_;
  std::vector<size_t> marks_;
  std::map<size_t, Pickled*> memo_;
};

}  // namespace

Pickle read_pickle(ByteReader& reader) { return Machine(reader).run(); }

}  // namespace dren::weights
