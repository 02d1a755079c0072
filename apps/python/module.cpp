// dren._core, which _core.pyi describes. Options come as the command line's arguments, and go through its parser.

#include <dren/apps/python/worker.h>
#include <dren/apps/terminal.h>
#include <dren/apps/train_options.h>
#include <dren/data/csv.h>
#include <dren/data/npy.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/run/inputs.h>

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

namespace dren::python {
namespace {

namespace fs = std::filesystem;
namespace nb = nanobind;
using namespace nb::literals;

using Names = std::vector<std::string>;
/// Also for arguments, which may hold paths that are not UTF-8.
using Paths = std::vector<fs::path>;
using Array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Table = nb::ndarray<const float, nb::c_contig, nb::device::cpu>;

/// A model, with the options that it does not keep itself.
struct Loaded {
  Model model;
  fs::path cache;
  int threads = thread_count();
};

nb::object to_python(const std::string& text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

/// These give Python arrays of its own.
template <class Value>
nb::object to_python(const std::vector<Value>& values) {
  return nb::ndarray<nb::numpy, Value>(const_cast<Value*>(values.data()), {values.size()}).cast(nb::rv_policy::copy);
}

nb::object to_python(const Tensor& matrix) {
  if (!matrix.defined()) return nb::none();
  const std::vector<size_t> shape(matrix.shape().begin(), matrix.shape().end());
  return nb::ndarray<nb::numpy, float>(matrix.data(), shape.size(), shape.data()).cast(nb::rv_policy::copy);
}

/// The file is made only when it is read, so that all the images are never held twice.
ImageFile file_of(const Array& pixels) {
  const bool is_float = pixels.dtype() == nb::dtype<float>();
  return {.in_memory = [pixels, type = text(is_float ? "<f" : "<u", pixels.itemsize())] {
    return encode_npy({static_cast<const char*>(pixels.data()), pixels.nbytes()}, type,
                      {pixels.shape_ptr(), pixels.ndim()});
  }};
}

Samples samples_of(const std::optional<Table>& table, Names headings,
                   const std::vector<std::variant<fs::path, Array>>& images, std::string csv, Names labels,
                   Names groups) {
  Samples samples = {{}, std::move(headings), {}, std::move(csv), std::move(labels), std::move(groups)};
  if (table) {
    samples.table = Tensor::empty(Shape(table->shape_ptr(), table->shape_ptr() + table->ndim()));
    std::copy_n(table->data(), table->size(), samples.table.data());
  }
  for (const auto& image : images) {
    samples.images.push_back(image.index() == 0 ? ImageFile{std::get<0>(image)} : file_of(std::get<1>(image)));
  }
  return samples;
}

Command command_of(const std::string& name, const Paths& arguments) {
  return {name, "", {arguments.begin(), arguments.end()}};
}

Resources resources_of(const Command& command, const Progress& progress) {
  Resources resources = command.resources();
  resources.progress = progress;
  return resources;
}

template <class Work>
auto result_of(const Work& work) {
  std::optional<decltype(work(Progress()))> result;
  run_on_worker([&](const Progress& progress) { result = work(progress); });
  return std::move(result.value());
}

Loaded load(const fs::path& run, const Paths& arguments) {
  return result_of([&](const Progress& progress) {
    Command command = command_of("embed", arguments);
    command.runs_model();
    command.parse();
    const Resources resources = resources_of(command, progress);
    return Loaded{command.model(run, resources), resources.cache};
  });
}

void train(const std::variant<fs::path, const Samples*>& data, const fs::path& out, const Paths& arguments) {
  run_on_worker([&](const Progress& progress) {
    Command command = command_of("train", arguments);
    TrainOptions options;
    options.add_to(command);
    command.parse();
    const fs::path* path = std::get_if<fs::path>(&data);
    Dataset dataset = path != nullptr ? open_dataset(*path, options.reading(), progress)
                                      : open_samples(*std::get<1>(data), options.reading(), progress);
    dataset.sources.push_back(command.config_file());
    options.train(std::move(dataset), path != nullptr ? *path : "", out, resources_of(command, progress));
  });
}

/// A model, with no scores and no files; the samples' places; and for each class, a sample that has that label.
nb::tuple fit_model(const Samples& samples, const Paths& arguments, bool verbose) {
  Tensor z;
  std::vector<int64_t> examples;
  Loaded fitted = result_of([&](Progress progress) {
    if (!verbose) progress.on_note = {};
    Command command = command_of("train", arguments);
    SettingsText given;
    command.computes();
    command.caches();
    command.settings(given);
    command.parse();
    const Settings settings = Settings::parse(given);
    const Resources resources = resources_of(command, progress);

    // The caller has chosen the columns, and there is no score for one of them to flatter.
    DatasetOptions reading = {.group_by = settings.group_by, .feature_columns = samples.headings};
    const int64_t unheaded = samples.table.defined() && samples.headings.empty() ? samples.table.size(1) : 0;
    for (int64_t column = 1; column <= unheaded; ++column) reading.feature_columns.push_back(text(column));
    Dataset data = open_samples(samples, reading, progress);
    std::unordered_map<std::string, int64_t> example_of;
    for (int64_t i = 0; i < data.size(); ++i) example_of.try_emplace(data.items[i].label, i);

    const Workload workload = load_workload(std::move(data), settings, resources);
    const Model model = fit(workload, make_fold(workload, settings, progress), settings, resources);
    z = model.predict_all(workload.features, {.progress = progress}).z;
    for (const std::string& name : model.classes()) examples.push_back(example_of.at(name));
    return Loaded{model, resources.cache};
  });
  return nb::make_tuple(std::move(fitted), to_python(z), examples);
}

nb::dict predict(const Loaded& self, const std::variant<Paths, const Samples*>& inputs, const Paths& arguments,
                 bool features, bool probabilities, bool skip_bad) {
  Dataset data;
  const Predictions found = result_of([&](const Progress& progress) {
    DatasetOptions reading = {.model = self.model.input(), .only_placed = true};
    if (!arguments.empty()) {
      Command command = command_of("embed", arguments);
      command.reads_data(reading);
      command.parse();
    }
    set_thread_count(self.threads);
    data = inputs.index() == 0 ? gather_inputs(std::get<0>(inputs), reading, progress)
                               : open_samples(*std::get<1>(inputs), reading, progress);
    return self.model.predict_all(data, {.features = features,
                                         .progress = progress,
                                         .skip_bad = skip_bad,
                                         .cache = self.cache,
                                         .probabilities = probabilities});
  });
  require(found.size() > 0, "none of the images can be read");
  erase_at(data.items, found.skipped);
  nb::list paths;
  for (const Item& item : data.items) paths.append(to_python(item.path));
  nb::dict result;
  result["path"] = paths;
  result["z"] = to_python(found.z);
  result["label"] = to_python(found.labels);
  result["confidence"] = to_python(found.confidence);
  result["novelty"] = to_python(found.novelty);
  result["unknown"] = found.unknown.empty() ? nb::none() : to_python(found.unknown);
  result["runner_up"] = to_python(found.runner_up);
  result["features"] = to_python(found.features);
  result["probabilities"] = to_python(found.probabilities);
  return result;
}

/// The columns of a table that dren wrote, each with its heading first.
nb::list read_columns(const fs::path& file) {
  CsvReader reader(read_file(file));
  std::vector<nb::list> columns;
  for (Names cells; reader.next(cells);) {
    if (columns.empty()) columns.resize(cells.size());
    cells.resize(columns.size());
    for (size_t i = 0; i < cells.size(); ++i) columns[i].append(to_python(cells[i]));
  }
  return nb::cast<nb::list>(nb::cast(columns));
}

void translate_error(const std::exception_ptr& thrown, void* /*unused*/) {
  const auto raise = [](PyObject* type, const Error& error) {
    PyErr_SetObject(type, to_python(printable(error.what())).ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    raise(PyExc_ValueError, error);
  } catch (const OutOfMemory& error) {
    raise(PyExc_MemoryError, error);
  } catch (const Error& error) {
    raise(PyExc_RuntimeError, error);
  }
}

void define(nb::module_& core) {
  set_up_workers();
  nb::register_exception_translator(translate_error);
  core.attr("version") = DREN_VERSION;
  nb::class_<Samples>(core, "Samples")
      .def(nb::new_(&samples_of), "table"_a = nb::none(), "headings"_a = nb::list(), "images"_a = nb::list(),
           "csv"_a = "", "labels"_a = nb::list(), "groups"_a = nb::list());
  nb::class_<Loaded>(core, "Model")
      .def_prop_ro("classes", [](const Loaded& self) { return self.model.classes(); })
      .def_prop_ro("headings", [](const Loaded& self) { return self.model.headings(); })
      .def_prop_ro("columns", [](const Loaded& self) { return self.model.input().columns; })
      .def_prop_ro("settings", [](const Loaded& self) { return self.model.settings().to_text(); })
      .def("predict", predict)
      .def("save", [](const Loaded& self, const fs::path& file) {
        run_on_worker([&](const Progress& /*progress*/) { self.model.save(file); });
      });
  core.def("load", load).def("train", train).def("fit", fit_model).def("read_columns", read_columns);
}

}  // namespace
}  // namespace dren::python

NB_MODULE(_core, core) { dren::python::define(core); }
