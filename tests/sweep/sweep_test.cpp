#include <dren/apps/sweep_figures.h>
#include <dren/data/io/files.h>
#include <dren/data/textures.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/sweep/table.h>

#include "support/errors.h"
#include "support/files.h"

#include <algorithm>
#include <barrier>
#include <thread>

namespace dren::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;

/// A small sweep over a table of three well-separated classes: 2 folds x (t-SNE, 2 lambdas, no encoder).
class Sweep : public ::testing::Test {
 protected:
  Sweep() {
    const std::vector<std::string> classes = {"oak", "<script>", "=1+1"};
    Random random({0});
    std::string table = "label,a,b,c\n";
    for (int row = 0; row < 60; ++row) {
      table += classes[row % 3];
      for (int column = 0; column < 3; ++column) table += text(",", random.normal() + (column == row % 3 ? 9 : 0));
      table += "\n";
    }
    request = {.data = folder.write("table.csv", table),
               .out = folder / "out",
               .settings = {{"epochs", "20"}, {"perplexity", "5"}},
               .grid = {.dims = {2}, .lambdas = {0, 0.5}, .folds = {1, 2}}};
  }

  /// Returns how many runs were made. It cancels after `most` of them.
  int64_t run(int64_t most = 1000, const Peers& peers = {}) const {
    int64_t made = 0;
    Resources resources = {.peers = peers};
    resources.progress.on_step = [&](std::string_view stage, int64_t done, int64_t) {
      if (stage == "Runs") made = done;
      return made < most;
    };
    try {
      sweep(request, resources);
    } catch (const Cancelled&) {
      EXPECT_FALSE(fs::exists(request.out / "runs.csv"));
    }
    return made;
  }

  std::string runs() const { return read_file(request.out / "runs.csv"); }

  std::string undisturbed_runs() const {
    SweepRequest other = request;
    other.out = folder / "undisturbed";
    return runs_csv(sweep(other, {}).outcomes);
  }

  TemporaryFolder folder;
  SweepRequest request;
};

TEST_F(Sweep, ScoresEveryRunAndDrawsTheFigures) {
  const SweepResult result = sweep(request, {});
  ASSERT_EQ(result.outcomes.size(), 8);
  for (const Outcome& outcome : result.outcomes) EXPECT_GT(outcome.scores.knn_accuracy, 0.9) << outcome.trial.name();
  EXPECT_EQ(std::ranges::count(runs(), '\n'), 9);
  EXPECT_THAT(read_file(request.out / "table.csv"), HasSubstr("\n2,tsne,100,0,"));
  EXPECT_THAT(accuracy_figure(result), HasSubstr("ResNet, no encoder"));
  EXPECT_THAT(accuracy_figure(result), Not(HasSubstr("nan")));
  EXPECT_THAT(maps_figure(result), HasSubstr("&lt;script&gt;"));
}

TEST_F(Sweep, ResumesWithoutRepeatingOnAnotherThreadCount) {
  set_thread_count(1);
  EXPECT_EQ(run(3), 3);
  set_thread_count(0);
  EXPECT_EQ(run(), 5);
  EXPECT_EQ(runs(), undisturbed_runs());
  EXPECT_EQ(run(), 0);
  request.grid.lambdas.push_back(1);
  EXPECT_EQ(run(), 2);
}

TEST_F(Sweep, RepeatsARunWhoseFileIsDamaged) {
  run();
  const std::string before = runs();
  for (const fs::path& file : fs::recursive_directory_iterator(request.out)) {
    if (file.filename() == "resnet-d2-kl-0.5-fold1.run") fs::resize_file(file, 100);
  }
  EXPECT_EQ(run(), 1);
  EXPECT_EQ(runs(), before);
}

TEST_F(Sweep, KeepsOtherResultsUnlessToldToOverwrite) {
  folder.write("out/table.csv", "mine");
  request.overwrite = true;
  EXPECT_REFUSED(run(), "no sweep there wrote it");
  request.overwrite = false;
  fs::remove(folder / "out/table.csv");
  folder.write("out/notes.txt", "mine");
  run();
  const std::string before = runs();
  request.settings["seed"] = "1";
  EXPECT_REFUSED(run(), "other data or settings");
  EXPECT_EQ(runs(), before);
  request.overwrite = true;
  EXPECT_EQ(run(), 8);
  EXPECT_NE(runs(), before);
  request.overwrite = false;
  EXPECT_EQ(run(), 0);
  EXPECT_EQ(read_file(folder / "out/notes.txt"), "mine");
}

TEST_F(Sweep, SharesOutRunsAmongPeersWithNoCommonFolder) {
  std::vector<std::string> messages(2);
  std::barrier meeting(2);
  const auto peer = [&](int rank) {
    return Peers{rank, 2, [&, rank](const std::string& mine) {
                   messages[rank] = mine;
                   meeting.arrive_and_wait();
                   std::vector<std::string> all = messages;
                   meeting.arrive_and_wait();
                   return all;
                 }};
  };
  SweepRequest elsewhere = request;
  elsewhere.out = folder / "elsewhere";
  const std::jthread second([&] { sweep(elsewhere, {.peers = peer(1)}); });
  EXPECT_EQ(run(1000, peer(0)), 4);
  EXPECT_EQ(runs(), undisturbed_runs());
  EXPECT_EQ(run(), 0);
}

TEST_F(Sweep, RefusesWhatItCannotScore) {
  request.grid.folds = {};
  request.settings["test-fraction"] = "0";
  EXPECT_REFUSED(run(), "the test set has no labelled sample");
  EXPECT_FALSE(fs::exists(request.out));
}

TEST_F(Sweep, TakesTheAnchoredRecipe) {
  request.settings = {{"recipe", "anchored"}, {"epochs", "20"}};
  request.grid = {.methods = {"anchored"}, .dims = {2}, .lambdas = {0.5}, .folds = {1}};
  const SweepResult result = sweep(request, {});
  ASSERT_EQ(result.outcomes.size(), 1);
  EXPECT_GT(result.outcomes[0].scores.knn_accuracy, 0.9);
}

TEST(Grid, IsThePapersByDefault) {
  const Dataset kth = {.layout = Layout::kth_tips, .official_folds = 4};
  const std::vector<Trial> trials = list_trials({}, {}, kth);
  EXPECT_EQ(std::ranges::count_if(trials, &Trial::has_encoder), 440);
  EXPECT_EQ(trials.size(), 440 + 5 * 4 + 2 * 4);
  EXPECT_EQ(common_settings({}, kth), Settings::paper());
  EXPECT_EQ(list_trials({}, {{"dim", "3"}, {"lambda", "0.5"}, {"fold", "2"}, {"histogram", "true"}}, kth).size(), 3);

  EXPECT_REFUSED(list_trials({.folds = {5}}, {}, kth), "--folds: 5");
  EXPECT_REFUSED(list_trials({.lambdas = {2}}, {}, kth), "--lambdas: 2");
  EXPECT_REFUSED(list_trials({.methods = {"umap"}}, {}, kth), "--methods: 'umap'");
  EXPECT_REFUSED(list_trials({.divergences = {"js"}}, {}, kth), "'js'");
  EXPECT_REFUSED(list_trials({.dims = {2}}, {{"dim", "3"}}, kth), "either this or --dims");
  EXPECT_REFUSED(list_trials({}, {{"finetune", "true"}}, kth), "--finetune");
}

TEST_F(Sweep, NamesARunThatDiverges) {
  request.settings["rate"] = "1e9";
  EXPECT_THAT([&] { run(); }, ::testing::ThrowsMessage<Diverged>(HasSubstr("-fold1: the loss stopped being finite")));
}

TEST_F(Sweep, ReadsDeepImagesAsTrainDoes) {
  Random random({0});
  for (int i = 0; i < 30; ++i) {
    std::string image = "P2 8 8 65535";
    const int64_t white = i == 0 ? 60000 : 1000 + 100 * i;
    for (int pixel = 0; pixel < 64; ++pixel) image += text(' ', random.below(white));
    folder.write(text("deep/", i % 2, '/', i, ".pgm"), image + "\n");
  }
  request = {.data = folder / "deep",
             .out = folder / "out",
             .settings = {{"weights", "random"}, {"size", "32"}, {"epochs", "1"}},
             .grid = {.methods = {"resnet"}, .dims = {2}, .lambdas = {0.5}}};
  for (const Outcome& outcome : sweep(request, {}).outcomes) {
    if (!outcome.trial.has_encoder()) continue;
    const Settings common = common_settings(request.settings, {});
    const Settings own = outcome.trial.settings(common);
    const Fold fold = make_fold(load_workload(open_dataset(request.data), own, {}), own);
    EXPECT_EQ(run_trial(outcome.trial, common, fold, cpu()).points[0].x, outcome.points[0].x) << outcome.trial.name();
  }
}

TEST(Grid, TakesResNet50AndTheTenSplitsForDtd) {
  const TemporaryFolder folder;
  write_textures(folder / "dtd/images", {.classes = 2, .images_per_class = 6, .size = 48});
  const std::vector<std::string> images = find_images(folder / "dtd/images");
  const std::vector<std::string> sides = {"train", "val", "test"};
  for (int split = 1; split <= 10; ++split) {
    for (int side = 0; side < 3; ++side) {
      std::string list;
      for (size_t i = (side + split) % 3; i < images.size(); i += 3) list += images[i] + "\n";
      folder.write(text("dtd/labels/", sides[side], split, ".txt"), list);
    }
  }
  EXPECT_EQ(common_settings({}, open_dataset(folder / "dtd")).backbone, "resnet50");

  const SweepRequest request = {
      .data = folder / "dtd",
      .out = folder / "out",
      .settings = {{"weights", "random"}, {"size", "32"}, {"epochs", "1"}, {"histogram-window", "1"}},
      .grid = {.methods = {"tsne", "histres"}, .dims = {2}, .lambdas = {0.5}}};
  const SweepResult result = sweep(request, {});
  ASSERT_EQ(result.outcomes.size(), 3 * 10);
  EXPECT_EQ(result.outcomes.back().trial.fold, 10);
}

TEST(Table, ChoosesEachFoldsLambdaOnValidationDataAlone) {
  const auto run = [](double lambda, int64_t fold, double validation, double test) {
    return Outcome{{"resnet", 2, "kl", lambda, fold}, {.validation_knn_accuracy = validation, .knn_accuracy = test}};
  };
  const std::vector<Outcome> outcomes = {run(0, 1, 0.9, 0.5), run(0, 2, 0.8, 0.99), run(0.5, 1, 0.7, 0.99),
                                         run(0.5, 2, 0.8, 0.7)};
  EXPECT_THAT(table_csv(outcomes), HasSubstr("\n2,resnet,60,10,kl,,0 0.5"));
  EXPECT_THAT(table_text(outcomes), HasSubstr("60.00 +- 10.00"));
}

}  // namespace
}  // namespace dren::testing
