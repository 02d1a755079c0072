#include <dren/data/npy.h>
#include <dren/nn/dren/paper/training.h>

#include "support/errors.h"
#include "support/training.h"

namespace dren::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Key;
using ::testing::Not;
using ::testing::StartsWith;

class RunFolders : public TinyJob {
 protected:
  void cancel_training_at(int64_t step) {
    resources.progress.on_step = [step](std::string_view stage, int64_t done, int64_t /*total*/) {
      return stage != "Training" || done < step;
    };
  }

  const SettingsText finetune = {{"finetune", "true"}, {"batch", "8"}};
};

TEST_F(RunFolders, HoldTheDocumentedFilesAndNoPaths) {
  const RunOutcome outcome = train_into();
  EXPECT_THAT(contents_of(out),
              ElementsAre(Key("copies.csv"), Key("embedding.csv"), Key("history.csv"), Key("metrics.json"),
                          Key("model.safetensors"), Key("suspects.csv"), Key("test.safetensors"), Key("to-label.csv")));
  EXPECT_THAT(read_file(out / "embedding.csv"), StartsWith("path,z1,z2,predicted,confidence,novelty,label,split"));
  EXPECT_EQ(std::ranges::count(read_file(out / "history.csv"), '\n'), 4);
  EXPECT_THAT(outcome.summary, HasSubstr("95% interval"));
  for (const auto& file : fs::directory_iterator(out))
    EXPECT_EQ(read_file(file).find(folder.path().filename()), std::string::npos) << file;
}

TEST_F(RunFolders, ReportTheSameRunAsDone) {
  const RunOutcome first = train_into();
  resources.cache = folder / "cache";
  const RunOutcome second = train_into();
  EXPECT_FALSE(first.done_before);
  EXPECT_TRUE(second.done_before);
  EXPECT_EQ(second.summary, first.summary);

  const auto whole = contents_of(out);
  fs::remove(out / "embedding.csv");
  EXPECT_FALSE(train_into().done_before);
  EXPECT_EQ(contents_of(out), whole);
}

TEST_F(RunFolders, RefuseOtherSettingsDataOrWeights) {
  train_into();
  const auto earlier = contents_of(out);
  EXPECT_REFUSED(train_into({{"dim", "3"}}), "an earlier run (with dim 2)");
  write_narrow_trunk(weights, 1);
  EXPECT_REFUSED(train_into(), "other weights");
  write_file(open_dataset(data).file(0), encode_png(generate_texture(0, 99, 48)));
  EXPECT_REFUSED(train_into(), "other data");
  EXPECT_EQ(contents_of(out), earlier);
}

TEST_F(RunFolders, KeepAStrangersFileOfTheSameName) {
  folder.write("run/metrics.json", "{\"mine\": 1}");
  EXPECT_REFUSED(train_into(), "metrics.json: it is in the way");
  EXPECT_REFUSED(train_into({}, {.overwrite = true}), "metrics.json: it is in the way");
  EXPECT_EQ(read_file(out / "metrics.json"), "{\"mine\": 1}");
}

TEST_F(RunFolders, NeverDeleteAFileThatNoRunWrote) {
  folder.write("run/checkpoint.safetensors", "mine");
  train_into();
  train_into({{"dim", "3"}}, {.overwrite = true});
  EXPECT_REFUSED(train_into(finetune, {.overwrite = true}), "checkpoint.safetensors: it is in the way");
  EXPECT_EQ(read_file(out / "checkpoint.safetensors"), "mine");
}

TEST_F(RunFolders, NeverReplaceTheirOwnInput) {
  train_into();
  const auto earlier = contents_of(out);
  Dataset from_the_run = open_dataset(data);
  fs::create_symlink(out / "suspects.csv", folder / "labels.csv");
  from_the_run.sources.push_back(folder / "labels.csv");
  EXPECT_REFUSED(dren::train_into(out, from_the_run, settings(), resources, {.overwrite = true}), "one of the inputs");
  EXPECT_EQ(contents_of(out), earlier);
}

TEST_F(RunFolders, KeepTheModesOfTheFilesThatTheyReplace) {
  train_into();
  const fs::perms private_mode = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(out / "embedding.csv", private_mode);
  train_into({{"dim", "3"}}, {.overwrite = true});
  EXPECT_EQ(fs::status(out / "embedding.csv").permissions(), private_mode);
}

TEST_F(RunFolders, GiveNoEpochAnAccuracyThatWasNotMeasuredInIt) {
  train_into({{"recipe", "anchored"}});
  EXPECT_THAT(read_file(out / "history.csv"), Not(::testing::ContainsRegex("[0-9]\r?\n")));
  EXPECT_THAT(read_file(out / "metrics.json"), ::testing::ContainsRegex("\"validation\": .\\s*\"accuracy\": [01]"));
}

TEST_F(RunFolders, KeepATablesRowsOutOfItsModel) {
  Random random({0});
  const Tensor rows = Tensor::normal({60, 40}, 1, random);
  const std::vector<float> values = rows.values();
  folder.write("rows.npy", encode_npy(values, 60, 40));
  Dataset table = open_dataset(folder / "rows.npy");
  for (int64_t i = 0; i < table.size(); ++i) table.items[i].label = text(i % 3);
  dren::train_into(out, table, settings({{"recipe", "anchored"}}), resources);
  const std::string model = read_file(out / Model::file_name);
  for (int row = 0; row < 60; ++row)
    EXPECT_EQ(model.find(bytes_of(std::span(values).subspan(40 * row, 4))), model.npos);

  const HeldOut test = HeldOut::load(out);
  EXPECT_EQ(tsne_knn_accuracy(Model::load(out), test).points, 48);
  EXPECT_REFUSED(tsne_knn_accuracy(Model::load(out / Model::file_name), test), "run folder");
}

TEST_F(RunFolders, OverwriteOnlyTheirOwnFilesAndOnlyAfterSuccess) {
  folder.write("run/notes.txt", "mine");
  train_into();
  const auto earlier = contents_of(out);
  EXPECT_THAT([&] { train_into({{"rate", "1e9"}, {"epochs", "20"}}, {.overwrite = true}); },
              ::testing::ThrowsMessage<Error>(HasSubstr("finite")));
  EXPECT_EQ(contents_of(out), earlier);
  train_into({{"test-fraction", "0"}}, {.overwrite = true});
  EXPECT_NE(contents_of(out).at("model.safetensors"), earlier.at("model.safetensors"));
  EXPECT_FALSE(fs::exists(out / "test.safetensors"));
  EXPECT_EQ(read_file(out / "notes.txt"), "mine");
}

TEST_F(RunFolders, FinishOrDropWhatAKilledRunLeft) {
  train_into({{"dim", "3"}});
  const auto newer = contents_of(out);
  fs::rename(out, folder / "newer");
  train_into();
  const auto older = contents_of(out);

  fs::copy(folder / "newer", out / ".dren-writing");
  EXPECT_TRUE(train_into().done_before);
  EXPECT_EQ(contents_of(out), older);
  fs::copy(folder / "newer", out / ".dren-ready");
  EXPECT_TRUE(train_into({{"dim", "3"}}).done_before);
  fs::create_directory(out / ".dren-moving");
  fs::rename(out / "metrics.json", out / ".dren-moving/metrics.json");
  EXPECT_TRUE(train_into({{"dim", "3"}}).done_before);
  EXPECT_EQ(contents_of(out), newer);
}

TEST_F(RunFolders, TakeOneRunAtATimeAndVanishIfItIsCancelled) {
  resources.progress.on_step = [&](std::string_view /*stage*/, int64_t /*done*/, int64_t /*total*/) {
    Resources second;
    second.progress.on_step = [](std::string_view stage, int64_t /*done*/, int64_t /*total*/) {
      return !stage.ends_with("waiting");
    };
    EXPECT_THROW(dren::train_into(out, open_dataset(data), settings(), second), Cancelled);
    return false;
  };
  EXPECT_THROW(train_into(), Cancelled);
  EXPECT_FALSE(fs::exists(out));
}

TEST_F(RunFolders, ResumeAFinetuneFromItsLastEpochToTheSameBits) {
  train_into(finetune);
  const auto undisturbed = contents_of(out);
  const NamedTensors model = read_safetensors(out / "model.safetensors").tensors;
  EXPECT_NE(model.at("trunk.conv1.weight").values(),
            open_job(open_dataset(data), settings(), {}).trunk->state().at("conv1.weight").values());
  fs::remove_all(out);

  cancel_training_at(9);
  resources.checkpoint.interval = {};
  EXPECT_THROW(train_into(finetune), Cancelled);
  EXPECT_THAT(contents_of(out), ElementsAre(Key("checkpoint.safetensors")));
  EXPECT_REFUSED(train_into(), "an earlier run");
  EXPECT_THAT(notes, Not(HasSubstr("Resuming")));
  resources.progress.on_step = {};
  train_into(finetune);
  EXPECT_THAT(notes, HasSubstr("Resuming after epoch 2"));
  EXPECT_EQ(contents_of(out), undisturbed);
}

TEST_F(RunFolders, RefuseAFinetuneThatCannotFitNamingABatchThatDoes) {
  const Job job = open_job(open_dataset(data), settings(), {});
  const Trunk& trunk = *job.trunk;
  const int64_t free = finetune_memory(trunk, 224, 20);
  EXPECT_NO_THROW(require_finetune_fits(trunk, 224, 20, free));
  EXPECT_REFUSED(require_finetune_fits(trunk, 224, 128, free), "--batch 17 fits");
  EXPECT_REFUSED(require_finetune_fits(trunk, 224, 128, 1000), "no batch fits");
}

}  // namespace
}  // namespace dren::testing
