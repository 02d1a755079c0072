#include <dren/data/io/bytes.h>
#include <dren/data/io/files.h>
#include <dren/nn/dren/resources.h>

namespace dren {

std::vector<std::string> Peers::share_out(
    int64_t total, const std::function<std::vector<std::string>(int64_t begin, int64_t end)>& compute) const {
  if (count == 1) return compute(0, total);
  std::string mine;
  for (const std::string& result : compute(total * rank / count, total * (rank + 1) / count)) {
    const uint64_t length = result.size();
    mine.append(bytes_of(std::span(&length, 1))).append(result);
  }
  std::vector<std::string> results;
  for (const std::string& theirs : all_gather(mine)) {
    for (ByteReader reader(theirs); !reader.rest().empty();) results.emplace_back(reader.take(reader.read<uint64_t>()));
  }
  return results;
}

}  // namespace dren
