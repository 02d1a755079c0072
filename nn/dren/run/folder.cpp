#include <dren/data/io/files.h>
#include <dren/data/strings.h>
#include <dren/nn/dren/run/folder.h>
#include <dren/nn/dren/run/outputs.h>
#include <dren/weights/safetensors.h>

#include <algorithm>
#include <array>

namespace dren {
namespace {

namespace fs = std::filesystem;

constexpr const char* metrics_name = "metrics.json";
constexpr const char* checkpoint_name = "checkpoint.safetensors";
/// What a run may write besides those two.
constexpr std::array result_names = {
    Model::file_name, Model::baseline_name, HeldOut::file_name, "embedding.csv", "history.csv",
    "suspects.csv",   "copies.csv",         "to-label.csv",     "report.html",   "map.svg"};

bool is_there(const fs::path& file) { return fs::exists(fs::symlink_status(file)); }

std::optional<RunOutcome> finished_run(const fs::path& folder) {
  return is_there(folder / metrics_name) ? parse_metrics(read_file(folder / metrics_name)) : std::nullopt;
}

/// The run that a checkpoint in `folder` belongs to, if there is one that a run wrote.
std::optional<RunIdentity> unfinished_run(const fs::path& folder) {
  try {
    RunIdentity identity = read_safetensors_metadata(folder / checkpoint_name);
    if (identity.contains("data") && identity.contains("finetune")) return identity;
  } catch (const InputError&) {
    return std::nullopt;
  }
  return std::nullopt;
}

/// The files in `folder` that earlier runs wrote, which are all that a new run may replace. The list of them is last.
std::vector<std::string> files_of_runs(const fs::path& folder) {
  std::vector<std::string> names;
  if (unfinished_run(folder)) names.emplace_back(checkpoint_name);
  if (const std::optional<RunOutcome> earlier = finished_run(folder)) {
    std::ranges::copy_if(earlier->files, std::back_inserter(names),
                         [](const std::string& name) { return std::ranges::count(result_names, name) > 0; });
    names.emplace_back(metrics_name);
  }
  return names;
}

/// A folder whose files change all together, or not at all.
///
/// New files gather in a hidden folder, whose name says how far they are: `writing`; `ready` once all are there, and
/// from then on the run counts as done; `moving` once the old files are gone. Whoever opens the folder next finishes
/// what a killed process left, so files of two runs never stand side by side.
class RunFolder {
 public:
  RunFolder(fs::path path, const Progress& progress)
      : path_(std::move(path)), is_new_(!fs::exists(path_)), lock_(lock_folder(path_, progress)) {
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
    for (const fs::directory_entry& file : fs::directory_iterator(writing())) {
      const fs::path replaced = path_ / file.path().filename();
      if (fs::exists(replaced)) fs::permissions(file, fs::status(replaced).permissions());
    }
    fs::rename(writing(), ready());
    finish_commit();
  }

 private:
  fs::path ready() const { return path_ / ".dren-ready"; }
  fs::path moving() const { return path_ / ".dren-moving"; }

  void finish_commit() const {
    if (fs::exists(ready())) {
      for (const std::string& name : files_of_runs(path_)) fs::remove(path_ / name);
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

/// A setting that only one of the two has was added by a later release, and makes no difference while it is empty.
std::string differences(const RunIdentity& earlier, const RunIdentity& identity) {
  std::string found;
  for (const auto& [name, value] : identity) {
    const std::string old = earlier.contains(name) ? earlier.at(name) : "";
    if (old == value) continue;
    found += found.empty() ? "" : ", ";
    found += is_one_of(name, "data weights columns") || old.empty() ? "other " + name : name + " " + old;
  }
  return found;
}

/// Empty if there is no metadata, as in the runs of releases that passed none through.
std::string metadata_digest(const Dataset& data) {
  if (data.metadata_headings.empty()) return "";
  Sha256 hash;
  for (const std::string& heading : data.metadata_headings) hash.add(heading + '\0');
  for (const Item& item : data.items) {
    for (const std::string& cell : item.metadata) hash.add(cell + '\0');
  }
  return hex(hash.digest());
}

void require_same_run(const fs::path& folder, const RunIdentity& earlier, const RunIdentity& identity) {
  const std::string found = differences(earlier, identity);
  require(found.empty(), folder.string(), ": it holds an earlier run (with ", found,
          "); choose another --out, or add --overwrite to replace it");
}

/// No option lets a run replace a file that it reads, or one that no run wrote.
void require_nothing_lost(const fs::path& folder, const Dataset& data, bool checkpoints) {
  const std::vector<std::string> replaceable = files_of_runs(folder);
  for (const std::string& name : replaceable) require_not_among(folder / name, data.sources);
  std::vector<std::string> written(result_names.begin(), result_names.end());
  written.emplace_back(metrics_name);
  if (checkpoints) written.emplace_back(checkpoint_name);
  for (const std::string& name : written) {
    require(!is_there(folder / name) || std::ranges::count(replaceable, name) > 0, (folder / name).string(),
            ": it is in the way, and no run there wrote it; choose another --out");
  }
}

Checkpoint checkpoint_in(const fs::path& folder, const RunIdentity& identity) {
  const std::optional<RunIdentity> unfinished = unfinished_run(folder);
  const bool resumes = unfinished && differences(*unfinished, identity).empty();
  const fs::path file = folder / checkpoint_name;
  return {[=] { return resumes ? read_safetensors(file).tensors : NamedTensors(); },
          [=](const NamedTensors& tensors) { write_safetensors(file, tensors, identity); }};
}

RunOutcome write_run(const fs::path& folder, const Run& run, const RunIdentity& identity,
                     const RunFolderOptions& options, const Progress& progress) {
  const auto report = [&](int64_t done) { progress.step("Writing the results", done, 3); };
  report(0);
  run.model.save(folder / Model::file_name);
  if (run.model.takes_tables()) run.model.save_baseline(folder);
  if (const Examples& test = run.fold.test; test.size() > 0) {
    HeldOut{rows_of(run.predictions.z, test.rows), run.predictions.inputs.embeddings(test.rows), test.labels}.save(
        folder / HeldOut::file_name);
  }
  write_file(folder / "embedding.csv", embedding_csv(run));
  report(1);
  write_file(folder / "history.csv", history_csv(run));
  write_file(folder / "suspects.csv", suspects_csv(run));
  write_file(folder / "copies.csv", copies_csv(run));
  write_file(folder / "to-label.csv", queue_csv(run));
  report(2);
  if (options.pages) {
    for (const auto& [name, page] : options.pages(run)) write_file(folder / name, page);
  }
  report(3);
  std::vector<std::string> files;
  std::ranges::copy_if(result_names, std::back_inserter(files),
                       [&](const char* name) { return fs::exists(folder / name); });
  const std::string metrics = metrics_json(run, identity, files);
  write_file(folder / metrics_name, metrics);
  return {false, summary(run), metrics, identity, files, run.test.accuracy};
}

}  // namespace

bool is_file_of_a_run(const fs::path& file) {
  return std::ranges::count(files_of_runs(file.parent_path()), file.filename().string()) > 0;
}

void require_not_among(const fs::path& output, const std::vector<fs::path>& inputs) {
  for (const fs::path& input : inputs) {
    std::error_code missing;
    require(!fs::equivalent(input, output, missing), output.string(),
            ": it is one of the inputs; choose another --out");
  }
}

RunOutcome train_into(const fs::path& folder, Dataset data, const Settings& settings, const Resources& resources,
                      const RunFolderOptions& options) {
  const RunFolder destination(folder, resources.progress);
  Job job = open_job(std::move(data), settings, resources);
  RunIdentity identity = identity_of(job, settings, resources.precision);
  identity["thumbnails"] = options.pictures ? "true" : "false";
  identity["columns"] = metadata_digest(job.data);
  identity["show-column"] = some_of(options.columns, options.columns.size());
  require_nothing_lost(folder, job.data, settings.finetune);
  if (std::optional<RunOutcome> earlier = finished_run(folder); earlier && !options.overwrite) {
    require_same_run(folder, earlier->identity, identity);
    earlier->done_before =
        std::ranges::all_of(earlier->files, [&](const std::string& name) { return is_there(folder / name); });
    if (earlier->done_before) return *earlier;
  }
  if (const std::optional<RunIdentity> unfinished = unfinished_run(folder); unfinished && !options.overwrite) {
    require_same_run(folder, *unfinished, identity);
  }
  create_folder(destination.writing());  // Now, so that a folder that cannot be written to costs no training.
  fs::permissions(destination.writing(), fs::perms::owner_all);
  Resources with_checkpoint = resources;
  with_checkpoint.checkpoint = checkpoint_in(folder, identity);
  with_checkpoint.checkpoint.interval = resources.checkpoint.interval;
  RunOutcome outcome = write_run(destination.writing(), train(std::move(job), settings, with_checkpoint), identity,
                                 options, resources.progress);
  destination.commit();
  return outcome;
}

}  // namespace dren
