#include <dren/data/io/bytes.h>
#include <dren/data/io/files.h>
#include <dren/weights/formats.h>
#include <dren/weights/safetensors.h>

#include <nlohmann/json.hpp>

#include <algorithm>

namespace dren {
namespace weights {
namespace {

using Json = nlohmann::json;

constexpr const char* metadata_key = "__metadata__";

struct Listing {
  StoredTensors tensors;
  Metadata metadata;
};

/// Applies the limits in one pass, before the parser allocates anything.
void check_limits(std::string_view json) {
  int64_t depth = 0, items = 0;
  bool in_string = false;
  for (size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    if (c == '{' || c == '[') require_nesting(++depth);
    if (c == '}' || c == ']') --depth;
    if (c == ',' || c == '{' || c == '[') require_header_items(++items);
  }
}

/// The JSON library would round 1.5 and wrap -1.
Shape sizes_in(const Json& list) {
  require(list.is_array(), "its header is damaged: a list of sizes is missing");
  Shape sizes;
  for (const Json& size : list) {
    require(size.is_number_unsigned() && size.get<int64_t>() >= 0, "its header is damaged: a size is not a count");
    sizes.push_back(size.get<int64_t>());
  }
  return sizes;
}

StoredTensor locate(const std::string& name, const Json& entry, std::string_view data) {
  StoredTensor tensor{&stored_type(entry.at("dtype").get<std::string>()), sizes_in(entry.at("shape"))};
  const Shape range = sizes_in(entry.at("data_offsets"));
  require(range.size() == 2 && range[0] <= range[1], "its header is damaged at the tensor ", printable(name));
  require(range[1] <= std::ssize(data), "the file is cut off: it ends before the tensor ", printable(name), " does");
  require_nesting(tensor.shape.rank());
  tensor.bytes = data.substr(range[0], range[1] - range[0]);
  const size_t size = tensor.type->size, count = tensor.shape.count();
  require(tensor.bytes.size() % size == 0 && tensor.bytes.size() / size == count, "the tensor ", printable(name),
          " has ", tensor.bytes.size(), " bytes, which does not fit its shape ", tensor.shape);
  return tensor;
}

/// The format has no checksum, but its tensors must tile the data exactly, which most damage to a header breaks.
void require_tiling(const StoredTensors& tensors, std::string_view data) {
  std::vector<std::pair<const char*, size_t>> ranges = {{data.data() + data.size(), 0}};
  for (const auto& [name, tensor] : tensors) ranges.emplace_back(tensor.bytes.data(), tensor.bytes.size());
  std::ranges::sort(ranges);
  const char* next = data.data();
  for (const auto& [start, size] : ranges) {
    require(start == next, "the file is damaged: its tensors overlap, or some bytes belong to none");
    next += size;
  }
}

Listing list(std::string_view bytes) {
  require(identify(bytes) == Format::safetensors, "this is a PyTorch or zip file, where safetensors is needed");
  ByteReader reader(bytes);
  const auto length = reader.read<uint64_t>();
  require_header_size(length);
  const std::string_view json = reader.take(length), data = reader.rest();
  check_limits(json);

  Listing listing;
  try {
    const Json header = Json::parse(json);
    for (const auto& [name, entry] : header.get_ref<const Json::object_t&>()) {
      if (name != metadata_key) listing.tensors[name] = locate(name, entry, data);
      if (name == metadata_key && !entry.is_null()) listing.metadata = entry.get<Metadata>();
    }
  } catch (const Json::exception& error) {
    throw InputError("its header is damaged: " + printable(error.what()));
  }
  require_tiling(listing.tensors, data);
  return listing;
}

std::string header_for(const NamedTensors& tensors, const Metadata& metadata) {
  Json header = Json::object();
  if (!metadata.empty()) header[metadata_key] = metadata;
  int64_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    require(tensor.defined() && name != metadata_key, "the tensor ", name, " is absent or has a reserved name");
    const int64_t end = offset + 4 * tensor.count();
    header[name] = {{"dtype", tensor.element() == Element::number ? "F32" : "I32"},
                    {"shape", std::vector<int64_t>(tensor.shape())},
                    {"data_offsets", {offset, end}}};
    offset = end;
  }
  try {
    std::string json = header.dump();
    json.append(-json.size() % 8, ' ');  // Aligns the data, for readers that use it in place.
    require_header_size(json.size());
    return json;
  } catch (const Json::type_error&) {
    throw InputError("a name or a text to be stored in it is not UTF-8");
  }
}

}  // namespace

StoredTensors list_safetensors(std::string_view bytes) { return list(bytes).tensors; }

}  // namespace weights

TensorFile parse_safetensors(std::string_view bytes) {
  auto [tensors, metadata] = weights::list(bytes);
  return {weights::load(tensors, bytes.size()), std::move(metadata)};
}

TensorFile read_safetensors(const std::filesystem::path& path) { return weights::parse_file(path, parse_safetensors); }

Metadata read_safetensors_metadata(const std::filesystem::path& path) {
  return weights::parse_listing(path, [](std::string_view bytes) { return weights::list(bytes).metadata; });
}

void write_safetensors(const std::filesystem::path& path, const NamedTensors& tensors, const Metadata& metadata) {
  const std::string header = naming_file(path, [&] { return weights::header_for(tensors, metadata); });
  AtomicFile file(path);
  file.write(bytes_of(std::array<uint64_t, 1>{header.size()}));
  file.write(header);
  for (const auto& [name, tensor] : tensors) {
    const Tensor host = tensor.to(cpu());
    const size_t count = host.count();
    file.write(host.element() == Element::number ? bytes_of(std::span(host.data(), count))
                                                 : bytes_of(std::span(host.index_data(), count)));
  }
  file.commit();
}

}  // namespace dren
