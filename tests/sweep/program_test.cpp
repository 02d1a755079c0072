// What only whole processes can show: mpirun, a kill, `dren bench` and the examples that need files.

#include <dren/data/io/process.h>

#include "support/training.h"

namespace dren::testing {
namespace {

using ::testing::HasSubstr;
using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string output_of(const Words& command, int expected_status = 0) {
  std::string output;
  const ProgramResult result = run_program(command, [&](std::string_view more) { output += more; });
  EXPECT_EQ(result.status, expected_status) << result.errors;
  return output;
}

class Processes : public TinyJob {
 protected:
  Words sweep_into(const std::string& name) const {
    return {DREN_PROGRAM,
            "sweep",
            data,
            "--out=" + (folder / name).string(),
            "--cache=" + (folder / name / "cache").string(),
            "--weights=" + weights.string(),
            "--size=64",
            "--histogram-window=2",
            "--epochs=3",
            "--dims=2",
            "--lambdas=0,0.5",
            "--device=cpu",
            "--threads=1"};
  }

  std::string runs_in(const std::string& name) const { return read_file(folder / name / "runs.csv"); }
};

class Mpi : public Processes {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(DREN_MPIRUN)) GTEST_SKIP() << "this build has no MPI";
  }

  /// They talk through shared memory, so this needs no network.
  const Words twice = {DREN_MPIRUN, "-n",    "2",   "--oversubscribe", "--allow-run-as-root", "--mca", "pml",
                       "ob1",       "--mca", "btl", "self,vader"};
};

TEST_F(Processes, ThatAnotherMpiHasLaunchedRefuseToDoTheWholeJobEach) {
  const Words alone = {"env", "OMPI_MCA_ess_singleton_isolated=1", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self"};
  for (const Words& launcher : {Words{"PMI_SIZE=2", "PMI_RANK=0"}, Words{"PMIX_RANK=1"}}) {
    const ProgramResult result = run_program(alone + launcher + sweep_into("each"), [](std::string_view) {});
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.errors, HasSubstr("launcher"));
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "each"));
}

TEST_F(Mpi, GivesTheSameSweepAsOneProcess) {
  output_of(sweep_into("one"));
  output_of(twice + sweep_into("two"));
  EXPECT_EQ(runs_in("two"), runs_in("one"));
}

TEST_F(Mpi, GivesTheSameEmbeddingAsOneProcess) {
  train_into();
  const Words embed = {DREN_PROGRAM, "embed", out, data, "--device=cpu", "--threads=1"};
  EXPECT_EQ(output_of(twice + embed), output_of(embed));
  // Only the second process meets the bad file, and the first must not wait for it.
  output_of(twice + embed + Words{folder.write("last.png", "not an image")}, 2);
}

TEST_F(Processes, FinishAKilledSweepWithTheSameResults) {
  const std::string kill_after_a_run = R"(out=$1; shift; "$@" &
      until ls "$out"/journal-*/*.run || ! kill -0 $!; do sleep 0.01; done; kill -9 $!; wait; true)";
  output_of(Words{"sh", "-c", kill_after_a_run, "sh", folder / "killed"} + sweep_into("killed"));
  output_of(sweep_into("killed"));
  EXPECT_THAT(output_of(sweep_into("whole")), HasSubstr("histres"));
  EXPECT_EQ(runs_in("killed"), runs_in("whole"));
  EXPECT_EQ(read_file(folder / "killed/figure3.svg"), read_file(folder / "whole/figure3.svg"));
}

TEST_F(Processes, PredictInTheExample) {
  train_into();
  const std::string image = data / find_images(data).front();
  EXPECT_THAT(output_of({DREN_PREDICT, out, image}), HasSubstr(image + ": " + Model::load(out).predict(image).label));
}

TEST_F(Processes, TrainSaveAndReloadInTheTransformerExample) {
  std::istringstream output(output_of({DREN_TRANSFORMER, data, folder / "transformer.safetensors", "10"}));
  std::vector<float> losses;
  std::string word;
  while (output >> word && word == "loss") output >> losses.emplace_back();
  ASSERT_EQ(losses.size(), 10);
  EXPECT_LT(losses.back(), 0.9 * losses.front());
  float accuracy = 0;
  output >> word >> accuracy;
  EXPECT_GT(accuracy, 1.0 / classes);
}

TEST(Bench, TimesEachKindOfWork) {
  const Words bench = {DREN_PROGRAM, "bench", "--size=32", "--batch=2", "--seconds=0", "--device=cpu", "--json"};
  for (const std::string work : {"backbone", "finetune", "loss"}) {
    EXPECT_THAT(output_of(bench + Words{work}), ::testing::ContainsRegex(R"("images_per_s": ?[0-9])"));
  }
  output_of(bench + Words{"everything"}, 2);
}

}  // namespace
}  // namespace dren::testing
