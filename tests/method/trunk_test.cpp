// Trunks other than the default: a program's own, and the other ResNets.

#include <dren/nn/dren/backbones.h>
#include <dren/nn/layers.h>
#include <dren/weights/checkpoint.h>

#include "support/errors.h"
#include "support/training.h"

namespace dren::testing {
namespace {

/// One convolution, with no frozen form.
class Filters : public Trunk {
 public:
  explicit Filters(const Scope& scope) : Trunk(scope), filters_(scope / "filters", 3, count, {.size = 5}) {}

  Features features(const Tensor& images, const FeatureRequest& /*request*/) const override {
    return {global_average(abs(filters_(images)))};
  }
  FeatureShape feature_shape(int64_t /*size*/, const FeatureRequest& /*request*/) const override {
    return {.pooled = count, .embedding = count, .scaling = Scaling::activations};
  }
  PixelStatistics pixel_statistics() const override { return {{0.5F, 0.5F, 0.5F}, {0.5F, 0.5F, 0.5F}}; }

 private:
  static constexpr int64_t count = 48;

  Convolution filters_;
};

class Trunks : public TinyJob {
 protected:
  Trunks() {
    const auto build = [](const Scope& scope, const NamedTensors& /*saved*/) {
      return std::make_shared<Filters>(scope);
    };
    backbones().push_back({"filters", "random", build, read_checkpoint});
  }
  ~Trunks() override { backbones().pop_back(); }
};

TEST_F(Trunks, OfOnesOwnGoTheWholeWayFromImagesToAMap) {
  const Settings settings = Settings::parse({{"backbone", "filters"}, {"size", "32"}, {"epochs", "100"}});
  write_textures(folder / "more", {.classes = classes, .images_per_class = 40, .size = 48});

  const Dataset data = open_dataset(folder / "more");
  const Workload workload = load_workload(data, settings, resources);
  const Fold fold = make_fold(workload, settings);
  const Model model = fit(workload, fold, settings, resources);
  const Predictions predictions = model.predict_all(workload.features);
  const Scores scores = score(predictions, fold);

  EXPECT_GT(scores.knn_accuracy, 0.7);
  model.save(folder / "model");
  EXPECT_EQ(Model::load(folder / "model").predict_all(data).z.values(), predictions.z.values());
}

TEST_F(Trunks, OfOnesOwnCanBeFinetunedWithoutChangingTheWorkload) {
  const dren::Run run =
      train({{"backbone", "filters"}, {"weights", "random"}, {"finetune", "true"}, {"trunk-rate", "0.01"}});
  const std::vector<int32_t> all = first_rows(images);
  const Predictions again = run.model.predict_all(open_dataset(data), {.features = true});
  EXPECT_EQ(again.z.values(), run.predictions.z.values());
  EXPECT_NE(again.features.values(), run.workload.features.embeddings(all).values());
}

TEST_F(Trunks, FollowTheWeightsUnlessNamed) {
  for (const std::string name : {"resnet34", "resnet101", "resnet152"}) {
    write_narrow_trunk(weights, 0, name);
    train().model.save(folder / "model");
    EXPECT_EQ(Model::load(folder / "model").settings().backbone, name);
  }
  EXPECT_REFUSED(train({{"backbone", "resnet18"}}), "resnet152");
}

}  // namespace
}  // namespace dren::testing
