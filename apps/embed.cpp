#include <dren/apps/commands.h>
#include <dren/apps/mpi.h>
#include <dren/apps/pages.h>
#include <dren/data/io/files.h>
#include <dren/data/npy.h>
#include <dren/nn/dren/run/inputs.h>
#include <dren/nn/dren/run/outputs.h>

#include <iostream>

namespace dren {

void embed_command(Command& command) {
  std::string run;
  std::vector<std::string> inputs;
  std::string out;
  DatasetOptions reading;
  PageOptions page;
  bool features = false;
  bool overwrite = false;
  bool skip_bad = false;
  std::string bands;
  std::string range;
  bool no_thumbnails = false;
  command.example("dren embed run new-photos --out placed.csv");
  command.example("dren embed run/model.safetensors a.jpg b.png");
  command.required("RUN", run, "A run folder or its model.safetensors");
  command.required("IMAGES_OR_FOLDERS", inputs, "Images, folders or lists; or feature tables");
  command.option("--out FILE", out, "A .csv, .npy or .html file; by default CSV is printed");
  command.flag("--features", features, "Write the trunk's embeddings instead");
  command.flag("--overwrite", overwrite, "Replace a table or a page there even if embed did not write it");
  command.option("--bands 1,2,3", bands, "The bands or pages to show, in place of the model's");
  command.option("--range LOW,HIGH", range, "Black and white in images of more than 8 bits, in place of the model's");
  command.flag("--skip-bad", skip_bad, "Go on without the files that cannot be read");
  command.flag("--no-thumbnails", no_thumbnails, "Keep pictures out of an .html file");
  command.shows_columns(page.columns);
  command.computes();
  command.reads_data(reading);
  command.parse();

  const std::string format = out.empty() ? ".csv" : std::filesystem::path(out).extension().string();
  require(format == ".csv" || format == ".npy" || format == ".html", "--out: '", out,
          "' does not end in .csv, .npy or .html");
  require(!features || format != ".html", "--features: they go into a .csv or .npy file");
  require(!is_file_of_a_run(out), "--out: '", out, "' belongs to a run; choose another name");
  const MpiJob job;
  const Resources resources = job.resources(command);
  const bool writes = resources.peers.rank == 0;
  std::optional<AtomicFile> file;  // Opened first, so that a bad name costs no work.
  if (writes && !out.empty()) file.emplace(out);

  const Model model = Model::load(run, resources).reading(bands, range);
  reading.model = model.input();
  Dataset data = gather_inputs({inputs.begin(), inputs.end()}, reading, resources.progress);
  page.folder = std::filesystem::path(out).parent_path() / ".";
  check_columns(data, page);
  require_not_among(out, data.sources);
  require_not_among(out, {inputs.begin(), inputs.end()});
  require_not_among(out, {run});
  if (!overwrite && format != ".npy" && std::filesystem::is_regular_file(out)) {
    const std::string earlier = read_file(out, report_byte_limit);
    require(earlier.empty() || is_output_of_embed(earlier), "--out: '", out,
            "' is there already, and embed did not write it; choose another name, or add --overwrite to replace it");
  }
  const bool is_page = format == ".html";
  const Predictions predictions = model.predict_all(
      data, {features || is_page, resources.progress, resources.peers, is_page && !no_thumbnails, skip_bad});
  require(predictions.size() > 0, inputs.front(), ": none of the images can be read");
  erase_at(data.items, predictions.skipped);
  if (!writes) return;

  std::string bytes;
  if (is_page) {
    bytes = report_html(report_of(model, data, predictions, page));
  } else if (format == ".npy") {
    const Tensor& matrix = features ? predictions.features : predictions.z;
    bytes = encode_npy({matrix.data(), static_cast<size_t>(matrix.count())}, matrix.size(0), matrix.size(1));
  } else {
    bytes = features ? features_csv(data.items, predictions.features)
                     : predictions_csv(model, data.items, predictions, data.metadata_headings);
  }
  if (file) {
    file->write(bytes);
    file->commit();
    resources.progress.note("Wrote ", out, " (", data.size(), " placed).");
  } else {
    std::cout << bytes << std::flush;
  }
  for (const auto& [value, name, meaning] : findings(model, data.items, predictions)) {
    resources.progress.note(name, ": ", value, "\n  ", meaning);
  }
}

}  // namespace dren
