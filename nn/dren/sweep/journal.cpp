#include <dren/data/io/bytes.h>
#include <dren/data/io/files.h>
#include <dren/nn/dren/sweep/journal.h>

#include <optional>

namespace dren {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view folder_prefix = "journal-";
constexpr size_t identity_digits = 16;

/// A record is a checksum, then the scores, then the points.
std::string encode(const Outcome& outcome) {
  const std::string body = text(bytes_of(std::span(&outcome.scores, 1)), bytes_of(outcome.points));
  return text(bytes_of(sha256(body)), body);
}

/// A record that is missing or damaged gives nothing, and its trial is run again.
std::optional<Outcome> decode(const Trial& trial, std::string_view record) {
  if (record.size() < sizeof(Digest) + sizeof(TrialScores)) return std::nullopt;
  ByteReader reader(record);
  if (const auto checksum = reader.read<Digest>(); checksum != sha256(reader.rest())) return std::nullopt;
  Outcome outcome = {trial, reader.read<TrialScores>()};
  while (!reader.rest().empty()) outcome.points.push_back(reader.read<MapPoint>());
  return outcome;
}

}  // namespace

Journal::Journal(const fs::path& out, const Digest& identity, bool overwrite)
    : folder_(out / text(folder_prefix, hex(identity).substr(0, identity_digits))) {
  for (const char* name : result_names) {
    require(!fs::exists(out / name) || fs::exists(folder_) || !others().empty(), (out / name).string(),
            ": it is in the way, and no sweep there wrote it; choose another --out");
  }
  require(overwrite || others().empty(), out.string(),
          ": it holds results from other data or settings; choose another --out, or give --overwrite");
  remove_abandoned_files(out);
  remove_abandoned_files(folder_);
}

void Journal::add(const Outcome& outcome) const {
  create_folder(folder_);
  write_file(file_of(outcome.trial), encode(outcome), {.durable = false});
}

std::map<Trial, Outcome> Journal::finished(const std::vector<Trial>& trials, const Peers& peers) const {
  std::map<Trial, Outcome> outcomes;
  for (const Trial& trial : trials) {
    for (const std::string& record : peers.all_gather(fs::exists(file_of(trial)) ? read_file(file_of(trial)) : "")) {
      if (std::optional<Outcome> outcome = decode(trial, record)) outcomes.try_emplace(trial, std::move(*outcome));
    }
    // The first process keeps a copy of what the others made, so that it could also resume alone.
    if (peers.rank == 0 && outcomes.contains(trial) && !fs::exists(file_of(trial))) add(outcomes.at(trial));
  }
  return outcomes;
}

std::vector<fs::path> Journal::others() const {
  std::vector<fs::path> found;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_.parent_path(), missing)) {
    const std::string name = entry.path().filename();
    const bool is_journal = name.starts_with(folder_prefix) && name.size() == folder_prefix.size() + identity_digits &&
                            name.find_first_not_of("0123456789abcdef", folder_prefix.size()) == std::string::npos;
    if (is_journal && name != folder_.filename()) found.push_back(entry.path());
  }
  return found;
}

void Journal::remove_others() const {
  for (const fs::path& folder : others()) fs::remove_all(folder);
}

}  // namespace dren
