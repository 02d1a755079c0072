// The recipe of Peeples et al.: the class is decided on the map.

#include <dren/engine/ops.h>
#include <dren/nn/dren/backbones.h>
#include <dren/nn/dren/extraction.h>
#include <dren/nn/dren/paper/training.h>
#include <dren/nn/statistics/calibration.h>

namespace dren {
namespace {

class PaperHead : public Head {
 public:
  /// `temperature` divides the logits. Without one the head does not classify.
  PaperHead(PaperNetwork network, Tensor temperature)
      : network_(std::move(network)), temperature_(std::move(temperature)) {}

  Placement operator()(const Features& features) const override {
    const NoGrad no_grad;
    const PaperNetwork::Outputs outputs = network_(features);
    return {outputs.z, temperature_.defined() ? softmax(outputs.logits / temperature_) : Tensor()};
  }

  NamedTensors state() const override {
    NamedTensors state = network_.state();
    if (temperature_.defined()) state["temperature"] = temperature_;
    return state;
  }

 private:
  PaperNetwork network_;
  Tensor temperature_;
};

/// At lambda 1 the classifier never learns.
bool classifies(int64_t classes, const Settings& settings) { return classes > 0 && settings.lambda < 1; }

std::vector<Setting> own_settings() {
  using S = Settings;
  return {
      Setting::of_switch("encoder", &S::encoder, "Without it, the features themselves are classified"),
      Setting::of_switch("finetune", &S::finetune, "Train the trunk too, on fresh views"),
      Setting::of_number("trunk-rate", &S::trunk_rate, 1e-9, 1e9, "The trunk's learning rate in a fine-tune"),
      Setting::of_switch("histogram", &S::histogram, "Add local histograms to the features (HistRes)"),
      Setting::of_number("bins", &S::bins, 1, 512, "Bins of each histogram"),
      Setting::of_number("histogram-window", &S::histogram_window, 1, 256, "The side of a histogram's window"),
      Setting::of_number("histogram-stride", &S::histogram_stride, 1, 256, "The distance between windows"),
      Setting::of_number("histogram-padding", &S::histogram_padding, 0, 128, "Padding around the map"),
      Setting::of_number("histogram-stage", &S::histogram_stage, 1, 4, "The trunk's stage that the histograms read"),
      Setting::of_switch("normalise-bins", &S::normalise_bins, "Each value's votes sum to 1 over the bins"),
      Setting::of_switch("sum-votes", &S::sum_votes, "Sum the votes in a window instead of averaging them"),
      Setting::of_switch("pooled-half", &S::pooled_half, "Keep the global average beside the histograms")};
}

std::optional<Settings> defaults(const SettingsText& given) {
  const auto says = [&](const char* name, const char* value) {
    return given.contains(name) && given.at(name) == value;
  };
  if (!says("recipe", "paper") && !says("finetune", "true") && !says("histogram", "true") &&
      !says("encoder", "false")) {
    return {};
  }
  Settings settings = {.recipe = "paper", .perplexity = 30, .fit = "crop", .epochs = 30};
  if (says("finetune", "true")) settings.views = Settings::fresh_views;
  if (says("encoder", "false")) settings.lambda = 0;
  return settings;
}

RecipeInput input(const Settings& settings) {
  const bool fresh = settings.views == Settings::fresh_views;
  return {.request = {.map_stage = settings.histogram ? static_cast<int>(settings.histogram_stage) : 0},
          .views = fresh ? 1 : settings.views,
          .images = fresh};
}

Tensor fitted_temperature(const PaperNetwork& network, const FeatureSet& features, const Examples& validation) {
  const NoGrad no_grad;
  const auto logits = [&](Rows rows) { return network(features.read(rows).to(network.backend())).logits.to(cpu()); };
  const float temperature =
      validation.size() == 0 ? 1 : fit_temperature(stack_batches(validation.rows, logits), validation.labels);
  return Tensor::full({}, temperature, network.backend());
}

/// Compares a GPU's copy of the images' trunk with the original, on the last image of a batch.
void require_same_features(const Trunk& copy, const ImageSource& images, Rows batch) {
  const NoGrad no_grad;
  const Tensor pooled = copy.features(images.input(batch, {}, copy.backend()), {}).pooled;
  require_as_on_cpu(copy.backend(), slice(pooled, 0, pooled.size(0) - 1, pooled.size(0)),
                    images.extractor->trunk().features(images.input(batch.last(1), {}, cpu()), {}).pooled);
}

TrainedHead train(const TrainingSet& data, const Settings& settings, Backend& backend, const Progress& progress) {
  const PaperNetwork network(Scope::random(settings.seed, backend), data.features.shape(), data.classes, settings);
  network.fit_input(data.features, data.train.rows);
  TrainedHead trained;
  if (settings.finetune) {
    const ImageSource* images = data.features.source();
    require(images != nullptr, "--finetune: it needs images, and a feature table has none");
    const Trunk& pretrained = images->extractor->trunk();
    require_finetune_fits(pretrained, settings.size, std::min(settings.batch, data.train.size()),
                          backend.free_memory());
    const Backbone& backbone = backbone_named(settings.backbone);
    const std::shared_ptr<const Trunk> trunk = backbone.from(copy_of(pretrained.state()), backend);
    if (&backend != &cpu())
      require_same_features(*trunk, *images, Rows(data.train.rows).first(std::min(settings.batch, data.train.size())));
    trained.history = train_network(network, trunk.get(), data, settings, progress);
    trained.trunk = backbone.from(trunk->state());
    trained.features = images->features_from(trained.trunk, data.features.size(), progress);
  } else {
    trained.history = train_network(network, nullptr, data, settings, progress);
  }
  const FeatureSet& features = trained.trunk ? trained.features : data.features;
  trained.head = std::make_shared<PaperHead>(
      network, classifies(data.classes, settings) ? fitted_temperature(network, features, data.validation) : Tensor());
  for (const Epoch& epoch : trained.history) {
    trained.validation_accuracy = std::fmax(trained.validation_accuracy, epoch.validation_accuracy);
  }
  return trained;
}

std::shared_ptr<const Head> load(const NamedTensors& state, const FeatureShape& shape, int64_t classes,
                                 const Settings& settings, Backend& backend) {
  return std::make_shared<PaperHead>(
      PaperNetwork(Scope::saved(state, backend), shape, classes, settings),
      classifies(classes, settings) ? find_tensor(state, "temperature", {}).to(backend) : Tensor());
}

}  // namespace

const Recipe& paper_recipe() {
  static const Recipe recipe = {.name = "paper",
                                .title = "The paper's recipe",
                                .learns_from_validation = false,
                                .methods = {"resnet", "histres"},
                                .settings = own_settings(),
                                .defaults = defaults,
                                .input = input,
                                .train = train,
                                .load = load};
  return recipe;
}

}  // namespace dren
