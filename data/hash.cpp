#include <dren/data/hash.h>
#include <dren/data/io/files.h>
#include <dren/engine/parallel.h>

namespace dren {

std::vector<uint64_t> content_hashes(const NamedTensors& named) {
  const std::vector<std::pair<std::string, Tensor>> tensors(named.begin(), named.end());
  std::vector<uint64_t> hashes(tensors.size());
  parallel_for(std::ssize(tensors), [&](int64_t i) {
    const std::string& name = tensors[i].first;
    const Tensor tensor = tensors[i].second.to(cpu());
    const std::string_view bytes = tensor.element() == Element::index
                                       ? bytes_of(std::span(tensor.index_data(), tensor.count()))
                                       : bytes_of(std::span(tensor.data(), tensor.count()));
    hashes[i] = content_hash(bytes, content_hash(text(name, tensor.shape())));
  });
  return hashes;
}

}  // namespace dren
