#include <dren/apps/commands.h>
#include <dren/apps/mpi.h>
#include <dren/apps/pages.h>
#include <dren/apps/stream.h>
#include <dren/data/io/files.h>
#include <dren/data/npy.h>
#include <dren/nn/dren/run/inputs.h>
#include <dren/nn/dren/run/outputs.h>

#include <deque>
#include <iostream>

namespace dren {
namespace {

namespace fs = std::filesystem;

bool is_page(const fs::path& out) { return out.extension() == ".html"; }

void check_names(const std::vector<std::string>& outs) {
  std::set<fs::path> files;
  for (const fs::path out : outs) {
    require(out.extension() == ".csv" || out.extension() == ".npy" || is_page(out), "--out: '", out.string(),
            "' does not end in .csv, .npy or .html");
    require(!is_file_of_a_run(out), "--out: '", out.string(), "' belongs to a run; choose another name");
    require(files.insert(fs::weakly_canonical(fs::absolute(out))).second, "--out: '", out.string(), "' is named twice");
  }
}

void require_replaceable(const fs::path& out) {
  if (out.extension() == ".npy" || !fs::is_regular_file(out)) return;
  const std::string earlier = read_file(out, report_byte_limit);
  require(earlier.empty() || is_output_of_embed(earlier), "--out: '", out.string(),
          "' is there already, and embed did not write it; choose another name, or add --overwrite to replace it");
}

/// The arguments, with the lines of standard input in place of "-".
std::vector<fs::path> paths_in(const std::vector<std::string>& arguments) {
  std::vector<fs::path> paths;
  PathReader input;
  for (const std::string& argument : arguments) {
    if (argument != "-") paths.emplace_back(argument);
    for (std::vector<fs::path> more; argument == "-" && !(more = input.next()).empty();) {
      append(paths, more);
      require(std::ssize(paths) <= item_limit, "standard input: it has more than the limit of ", item_limit, " paths");
    }
  }
  require(!paths.empty(), "standard input: it holds no paths");
  return paths;
}

/// What was found, in each format.
struct Results {
  std::string csv() const {
    return features ? features_csv(data.items, predictions.features)
                    : predictions_csv(model, data.items, predictions, data.metadata_headings);
  }

  std::string json() const {
    return features ? features_json(data.items, predictions.features)
                    : predictions_json(model, data.items, predictions, data.metadata_headings);
  }

  std::string file(const fs::path& out, PageOptions page) const {
    page.folder = out.parent_path() / ".";
    if (is_page(out)) return report_html(report_of(model, data, predictions, page));
    if (out.extension() == ".csv") return csv();
    const Tensor& matrix = features ? predictions.features : predictions.z;
    return encode_npy(std::span(matrix.data(), matrix.count()), matrix.size(0), matrix.size(1));
  }

  const Model& model;
  const Dataset& data;
  const Predictions& predictions;
  bool features;
};

}  // namespace

void embed_command(Command& command) {
  std::string run;
  std::vector<std::string> inputs;
  std::vector<std::string> outs;
  DatasetOptions reading;
  PageOptions page;
  bool json = false;
  bool features = false;
  bool overwrite = false;
  bool skip_bad = false;
  bool no_thumbnails = false;
  command.example("dren embed run new-photos --out placed.csv --out placed.html");
  command.example("dren embed run/model.safetensors a.jpg b.png");
  command.example("find photos -name '*.jpg' | dren embed run - --json");
  command.required("RUN", run, "A run folder or its model.safetensors");
  command.required("IMAGES_OR_FOLDERS", inputs,
                   "Images, folders, lists or feature tables; - reads paths from standard input");
  command.repeated("--out FILE", outs, "A .csv, .npy or .html file, and may be repeated; by default CSV is printed");
  command.flag("--json", json, "Print a line of JSON for each image; with - alone, as soon as its path arrives");
  command.flag("--features", features, "Write the trunk's embeddings instead, except in a page");
  command.flag("--overwrite", overwrite, "Replace a table or a page there even if embed did not write it");
  command.flag("--skip-bad", skip_bad, "Go on without the files that cannot be read");
  command.flag("--no-thumbnails", no_thumbnails, "Keep pictures out of an .html file");
  command.shows_columns(page.columns);
  command.runs_model();
  command.reads_data(reading);
  command.parse();

  check_names(outs);
  const bool prints = json || outs.empty();
  require(!features || prints || !std::ranges::all_of(outs, is_page), "--features: they go into a .csv or .npy file");
  const MpiJob job;
  const Resources resources = job.resources(command);
  require(resources.peers.count == 1 || std::ranges::count(inputs, "-") == 0,
          "-: only one of mpirun's processes has standard input; name a list instead");
  const bool writes = resources.peers.rank == 0;
  std::deque<AtomicFile> files;  // Opened first, so that a bad name costs no work.
  for (size_t i = 0; writes && i < outs.size(); ++i) files.emplace_back(outs[i]);

  const Model model = command.model(run, resources);
  if (json && inputs == std::vector<std::string>{"-"}) {
    require(
        outs.empty() && page.columns.empty() && reading == DatasetOptions(),
        "- --json: a stream answers each path alone, so it takes no --out, --show-column or option for reading data");
    return answer_paths(model, features);
  }
  reading.model = model.input();
  const std::vector<fs::path> paths = paths_in(inputs);
  Dataset data = gather_inputs(paths, reading, resources.progress);
  check_columns(data, page);
  for (const std::string& out : outs) {
    require_not_among(out, data.sources);
    require_not_among(out, paths);
    require_not_among(out, {run});
    if (!overwrite) require_replaceable(out);
  }
  const bool has_page = std::ranges::any_of(outs, is_page);
  const Predictions predictions = model.predict_all(data, {.features = features || has_page,
                                                           .progress = resources.progress,
                                                           .peers = resources.peers,
                                                           .thumbnails = has_page && !no_thumbnails,
                                                           .skip_bad = skip_bad,
                                                           .cache = resources.cache});
  require(predictions.size() > 0, paths.front().string(), ": none of the images can be read");
  erase_at(data.items, predictions.skipped);
  if (!writes) return;

  const Results results = {model, data, predictions, features};
  for (size_t i = 0; i < outs.size(); ++i) files[i].write(results.file(outs[i], page));
  for (size_t i = 0; i < outs.size(); ++i) {
    files[i].commit();
    resources.progress.note("Wrote ", outs[i], " (", data.size(), " placed).");
  }
  if (prints) std::cout << (json ? results.json() : results.csv()) << std::flush;
  for (const auto& [value, name, meaning] : findings(model, data.items, predictions)) {
    resources.progress.note(name, ": ", value, "\n  ", meaning);
  }
}

}  // namespace dren
