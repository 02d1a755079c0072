// torch.save pickles an object in which each tensor is a call, _rebuild_tensor(storage, offset, shape, strides, ...),
// and each storage is a reference, ("storage", type, key, device, count), to bytes that lie outside the pickle.

#include <dren/weights/formats.h>
#include <dren/weights/pickle.h>

#include <algorithm>
#include <functional>

namespace dren::weights {
namespace {

using Kind = Pickled::Kind;
/// Gives a storage's bytes from its key.
using Storages = std::function<std::string_view(std::string_view)>;

void expect(bool condition) { require(condition, "the description of one of its tensors is damaged"); }

const Pickled& item(const Pickled& list, size_t position, Kind kind) {
  expect(position < list.items.size() && list.items[position]->kind == kind);
  return *list.items[position];
}

Shape integers_in(const Pickled& list) {
  require_nesting(std::ssize(list.items));
  Shape integers(list.items.size());
  for (size_t i = 0; i < integers.size(); ++i) integers[i] = item(list, i, Kind::integer).integer;
  return integers;
}

bool is_storage(const Pickled& value) {
  return value.kind == Kind::reference && item(*value.arguments, 0, Kind::string).text == "storage";
}
std::string_view storage_type(const Pickled& storage) { return item(*storage.arguments, 1, Kind::global).text; }
std::string_view storage_key(const Pickled& storage) { return item(*storage.arguments, 2, Kind::string).text; }

std::string_view take_elements(ByteReader& reader, int64_t count, const StoredType& type) {
  uint64_t size = 0;
  expect(!__builtin_mul_overflow(count, type.size, &size));
  return reader.take(size);
}

/// Walks the pickled object and names each tensor by the keys that lead to it.
class TensorFinder {
 public:
  explicit TensorFinder(Storages storages) : storages_(std::move(storages)) {}

  StoredTensors find(const Pickled& root) && {
    visit(root, "");
    return std::move(found_);
  }

 private:
  void visit(const Pickled& value, const std::string& name) {
    if (std::ranges::find(ancestors_, &value) != ancestors_.end()) return;
    ancestors_.push_back(&value);
    require_nesting(std::ssize(ancestors_));
    if (value.kind == Kind::call && value.callee->module.starts_with("torch") &&
        value.callee->text.starts_with("_rebuild")) {
      visit_tensor(value.callee->text, *value.arguments, name);
    } else {
      visit_contents(value, name);
    }
    ancestors_.pop_back();
  }

  void visit_contents(const Pickled& value, const std::string& name) {
    for (size_t i = 0; i < value.items.size(); ++i) visit_child(*value.items[i], name, {Kind::integer, int64_t(i)});
    for (size_t i = 0; i < value.entries.size(); i += 2) {
      const Pickled& key = *value.entries[i];
      const Pickled position = {Kind::integer, int64_t(i / 2)};
      visit_child(*value.entries[i + 1], name, key.kind == Kind::string || key.kind == Kind::integer ? key : position);
    }
    // Python 2 gave an OrderedDict its content as an argument: a list of [key, value].
    if (value.kind == Kind::call && value.callee->text == "OrderedDict" && !value.arguments->items.empty()) {
      for (const Pickled* pair : value.arguments->items[0]->items) {
        expect(pair->items.size() == 2);
        visit_child(*pair->items[1], name, *pair->items[0]);
      }
    }
    if (value.state != nullptr) visit_child(*value.state, name, {Kind::string});
  }

  void visit_child(const Pickled& value, const std::string& parent, const Pickled& key) {
    // Shared values can make a tree that is exponentially larger than the file, so the limits apply to the tree.
    require_header_items(++visits_);
    if (value.kind != Kind::container && value.kind != Kind::call) return;
    require_header_size(name_bytes_ += parent.size() + key.text.size());
    std::string part = key.kind == Kind::integer ? std::to_string(key.integer) : std::string(key.text);
    // Without these, a whole pickled nn.Module has the names of its state_dict.
    if (part == "_modules" || part == "_parameters" || part == "_buffers") part.clear();
    visit(value, parent.empty() || part.empty() ? parent + part : parent + "." + part);
  }

  void visit_tensor(std::string_view function, const Pickled& arguments, const std::string& name) {
    if (function.starts_with("_rebuild_parameter")) return visit(item(arguments, 0, Kind::call), name);
    if (function.starts_with("_rebuild_from_type")) {  // A subclass of Tensor, or a tensor with attributes.
      const Pickled& inner = item(arguments, 2, Kind::container);
      return visit({.kind = Kind::call, .callee = &item(arguments, 0, Kind::global), .arguments = &inner}, name);
    }
    require(function.starts_with("_rebuild_tensor"), "the tensor ", printable(name), " is made by ",
            printable(function), "; dren reads dense tensors only, not sparse or quantised ones");

    const Pickled& storage = item(arguments, 0, Kind::reference);
    const bool type_is_an_argument = function == "_rebuild_tensor_v3";
    const StoredType& type =
        stored_type(type_is_an_argument ? item(arguments, 6, Kind::global).text : storage_type(storage));
    ByteReader bytes(storages_(storage_key(storage)));
    // Before PyTorch 0.4, a storage could itself be a view of another: (key, offset, count).
    if (const auto& id = storage.arguments->items; id.size() > 5 && id[5]->kind == Kind::container) {
      take_elements(bytes, item(*id[5], 1, Kind::integer).integer, type);
    }
    StoredTensor tensor = {&type, integers_in(item(arguments, 2, Kind::container)),
                           integers_in(item(arguments, 3, Kind::container))};
    expect(tensor.shape.size() == tensor.strides.size());
    if (tensor.shape.count() > 0) take_elements(bytes, item(arguments, 1, Kind::integer).integer, type);
    tensor.bytes = bytes.rest();
    require_header_items(visits_ += 10 + 2 * tensor.shape.rank());
    require(found_.emplace(name, std::move(tensor)).second, "two of its tensors have the name ", printable(name));
  }

  Storages storages_;
  StoredTensors found_;
  std::vector<const Pickled*> ancestors_;
  int64_t visits_ = 0;
  uint64_t name_bytes_ = 0;
};

}  // namespace

StoredTensors list_pytorch_zip(std::string_view bytes) {
  const auto entries = list_zip(bytes);
  const auto pickle_entry = std::ranges::find_if(entries, [](const auto& entry) {
    return entry.first.ends_with("/data.pkl") && std::ranges::count(entry.first, '/') == 1;
  });
  require(pickle_entry != entries.end(), "this is a zip archive, but not a PyTorch file; unpack it first");
  const std::string folder(pickle_entry->first.substr(0, pickle_entry->first.find('/') + 1));
  const auto content = [&](const std::string& name) {
    const auto entry = entries.find(folder + name);
    require(entry != entries.end(), "its part ", printable(name), " is missing");
    require(!entry->second.compressed, "it was compressed after PyTorch wrote it; load it there and save it again");
    return entry->second.bytes;
  };
  require(!entries.contains(folder + "byteorder") || content("byteorder") != "big",
          "it was saved on a big-endian machine; load it in PyTorch here and save it again");

  ByteReader reader(content("data.pkl"));
  require_header_size(reader.rest().size());
  const Pickle pickle = read_pickle(reader);
  return TensorFinder([&](std::string_view key) { return content("data/" + printable(key)); }).find(*pickle.root);
}

StoredTensors list_pytorch_stream(std::string_view bytes) {
  constexpr std::string_view magic_number = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
  require(bytes.size() >= 32, "the file is cut off");
  require(bytes.substr(0, 32).find(magic_number) != std::string_view::npos,
          "this may be a Python pickle, but torch.save did not write it");
  ByteReader reader(bytes);
  for (int i = 0; i < 3; ++i) read_pickle(reader);  // That number, a version, and the sizes of C's integers.
  const Pickle pickle = read_pickle(reader), keys = read_pickle(reader);

  // Each storage is a count and then its elements, whose size is known only from the references to it.
  std::map<std::string_view, std::string_view> types, storages;
  const auto short_key = [](std::string_view key) { return key.substr(0, 100); };
  for (const Pickled& value : pickle.values) {
    if (is_storage(value)) types.emplace(short_key(storage_key(value)), storage_type(value));
  }
  for (const Pickled* key : keys.root->items) {
    const auto type = types.find(short_key(key->text));
    expect(type != types.end());
    storages[type->first] = take_elements(reader, reader.read<int64_t>(), stored_type(type->second));
  }
  return TensorFinder([&](std::string_view key) { return storages[short_key(key)]; }).find(*pickle.root);
}

}  // namespace dren::weights
