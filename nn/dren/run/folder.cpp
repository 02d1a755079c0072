#include <dren/data/io/files.h>
#include <dren/nn/dren/run/folder.h>
#include <dren/nn/dren/run/outputs.h>
#include <dren/weights/safetensors.h>

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <thread>

namespace dren {
namespace {

namespace fs = std::filesystem;

constexpr const char* metrics_name = "metrics.json";
constexpr const char* checkpoint_name = "checkpoint.safetensors";
constexpr std::array own_files = {metrics_name,   Model::file_name, HeldOut::file_name, "embedding.csv", "history.csv",
                                  "suspects.csv", "report.html",    "map.svg",          checkpoint_name};

/// A folder whose files change all together, or not at all.
///
/// New files gather in a hidden folder, whose name says how far they are: `writing`; `ready` once all are there, and
/// from then on the run counts as done; `moving` once the old files are gone. Whoever opens the folder next finishes
/// what a killed process left, so files of two runs never stand side by side.
class RunFolder {
 public:
  RunFolder(fs::path path, const Progress& progress) : path_(std::move(path)), is_new_(!fs::exists(path_)) {
    // The lock's holder may be a run that was killed a moment ago, so waiting serves better than refusing.
    for (int64_t tenths = 0; !try_to_lock(); ++tenths) {
      if (tenths == 10) progress.note("Another run is writing to ", path_.string(), "; waiting for it to end.");
      progress.step("Seconds spent waiting", tenths / 10, 0);
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
    fs::remove_all(writing());
    remove_abandoned_files(path_);
    finish_commit();
  }

  ~RunFolder() {
    std::error_code ignored;
    fs::remove_all(writing(), ignored);
    if (is_new_) fs::remove(path_, ignored);  // Only if it is still empty.
  }

  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  fs::path writing() const { return path_ / ".dren-writing"; }

  void commit() const {
    fs::rename(writing(), ready());
    finish_commit();
  }

 private:
  /// Some network file systems have no locks, which is no reason to stop.
  bool try_to_lock() {
    create_folder(path_);
    lock_ = Descriptor(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    return flock(lock_.number(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
  }

  fs::path ready() const { return path_ / ".dren-ready"; }
  fs::path moving() const { return path_ / ".dren-moving"; }

  void finish_commit() const {
    if (fs::exists(ready())) {
      for (const char* name : own_files) fs::remove(path_ / name);
      fs::rename(ready(), moving());
    }
    if (!fs::exists(moving())) return;
    const std::vector<fs::path> files(fs::directory_iterator(moving()), {});
    for (const fs::path& file : files) fs::rename(file, path_ / file.filename());
    fs::remove(moving());
  }

  fs::path path_;
  bool is_new_;
  Descriptor lock_;
};

void require_same_run(const fs::path& folder, const RunIdentity& earlier, const RunIdentity& identity) {
  if (earlier == identity) return;
  std::string differences;
  for (const auto& [name, value] : identity) {
    const auto old = earlier.find(name);
    if (old == earlier.end() || old->second == value) continue;
    differences += differences.empty() ? "" : ", ";
    differences += name == "data" || name == "weights" ? "other " + name : name + " " + old->second;
  }
  throw InputError(text(folder.string(), ": it holds an earlier run (with ",
                        differences.empty() ? "other settings" : differences,
                        "); choose another --out, or add --overwrite to replace it"));
}

/// The outcome of this run if `folder` has it whole. Throws if the folder holds anything else under dren's names.
std::optional<RunOutcome> earlier_outcome(const fs::path& folder, const RunIdentity& identity) {
  const auto is_there = [&](const std::string& name) { return fs::exists(fs::symlink_status(folder / name)); };
  const std::string metrics = is_there(metrics_name) ? read_file(folder / metrics_name) : "";
  const std::optional<RunRecord> record = parse_metrics(metrics);
  if (record) {
    require_same_run(folder, record->identity, identity);
    if (std::ranges::all_of(record->files, is_there)) return RunOutcome{true, record->summary, metrics};
  }
  for (const std::string name : own_files) {
    if (!is_there(name)) continue;
    if (name == checkpoint_name) {
      require_same_run(folder, read_safetensors_metadata(folder / name), identity);
    } else {
      require(record.has_value(), (folder / name).string(),
              ": it is in the way; choose another --out, or add --overwrite to replace it");
    }
  }
  return std::nullopt;
}

std::string write_run(const fs::path& folder, const Run& run, const RunIdentity& identity,
                      const RunFolderOptions& options) {
  run.model.save(folder / Model::file_name);
  if (run.test.samples > 0) run.held_out.save(folder / HeldOut::file_name);
  write_file(folder / "embedding.csv", embedding_csv(run));
  write_file(folder / "history.csv", history_csv(run));
  write_file(folder / "suspects.csv", suspects_csv(run));
  if (options.pages) {
    for (const auto& [name, page] : options.pages(run)) write_file(folder / name, page);
  }
  std::vector<std::string> files;
  std::ranges::copy_if(own_files, std::back_inserter(files),
                       [&](const char* name) { return fs::exists(folder / name); });
  std::string metrics = metrics_json(run, identity, files);
  write_file(folder / metrics_name, metrics);
  return metrics;
}

}  // namespace

bool is_file_of_a_run(const fs::path& file) {
  return std::ranges::count(own_files, file.filename().string()) > 0 &&
         fs::exists(file.parent_path() / Model::file_name);
}

RunOutcome train_into(const fs::path& folder, Dataset data, const Settings& settings, const Resources& resources,
                      const RunFolderOptions& options) {
  const RunFolder destination(folder, resources.progress);
  Workload workload = open_workload(std::move(data), settings, resources);
  RunIdentity identity = identity_of(workload, settings, resources.precision);
  identity["thumbnails"] = options.pictures ? "true" : "false";
  if (!options.overwrite) {
    if (const std::optional<RunOutcome> earlier = earlier_outcome(folder, identity)) return *earlier;
  }
  create_folder(destination.writing());  // Now, so that a folder that cannot be written to costs no training.
  const Run run = train(std::move(workload), settings, resources, {folder / checkpoint_name, identity});
  const std::string metrics = write_run(destination.writing(), run, identity, options);
  destination.commit();
  return {false, summary(run), metrics};
}

}  // namespace dren
