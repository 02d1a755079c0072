#include <dren/engine/parallel.h>
#include <dren/nn/dren/cache/cache.h>

#include "support/errors.h"
#include "support/memory.h"
#include "support/training.h"

#include <thread>

namespace dren::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

std::vector<fs::path> shards_in(const fs::path& folder) {
  std::vector<fs::path> shards;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == ".dren-shard") shards.push_back(entry);
  }
  return shards;
}

std::vector<std::string> look_up(const fs::path& folder, const std::string& context,
                                 const std::vector<Digest>& images) {
  std::vector<std::string> records(images.size(), "missing");
  FeatureCache(folder).find(context, images, [&](int64_t i, std::string_view record) { records[i] = record; });
  return records;
}

const Digest a = sha256("a");
const Digest b = sha256("b");
const Digest c = sha256("c");

TEST(Cache, KeepsAShardThatDoesNotFitInMemory) {
  const TemporaryFolder folder;
  FeatureCache(folder.path()).insert("one", {{a, std::string(8 << 20, 'x')}});
  {
    const MemoryLimit limit(4 << 20);
    if (!limit.works()) GTEST_SKIP() << "a sanitizer would end the process";
    set_thread_count(1);  // Another thread's stack would not fit.
    EXPECT_THAT(look_up(folder.path(), "one", {a}), ElementsAre("missing"));
    set_thread_count(0);
  }
  EXPECT_EQ(look_up(folder.path(), "one", {a})[0].size(), 8 << 20);
}

TEST(Cache, FindsRecordsByImageAndContext) {
  const TemporaryFolder folder;
  FeatureCache(folder / "cache").insert("one", {{a, "first"}, {b, "second"}});
  EXPECT_THAT(look_up(folder / "cache", "one", {b, c, a, b}), ElementsAre("second", "missing", "first", "second"));
  EXPECT_THAT(look_up(folder / "cache", "another", {a}), ElementsAre("missing"));
}

TEST(Cache, IsForItsUserAlone) {
  const TemporaryFolder folder;
  FeatureCache(folder / "cache").insert("one", {{a, "first"}});
  EXPECT_EQ(fs::status(folder / "cache").permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(shards_in(folder / "cache").at(0)).permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
}

TEST(Cache, NeverServesAShardWithAChangedByteOrACut) {
  const TemporaryFolder folder;
  FeatureCache(folder.path()).insert("one", {{a, "first"}});
  const fs::path shard = shards_in(folder.path()).at(0);
  const std::string whole = read_file(shard);
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= 1;
    for (const std::string& damaged : {changed, whole.substr(0, at)}) {
      folder.write(shard.filename(), damaged);
      EXPECT_THAT(look_up(folder.path(), "one", {a}), ElementsAre("missing")) << at;
    }
  }
}

TEST(Cache, WhenFullEvictsOtherDataThenStopsInserting) {
  const TemporaryFolder folder;
  const std::string record(1000, 'x');
  FeatureCache(folder.path()).insert("old", {{a, record}});
  std::string notes;
  FeatureCache cache(folder.path(), {.on_note = [&](std::string_view line) { notes += line; }}, 2500);
  for (const Digest& image : {a, b, c}) cache.insert("new", {{image, record}});
  EXPECT_THAT(look_up(folder.path(), "old", {a}), ElementsAre("missing"));
  EXPECT_THAT(look_up(folder.path(), "new", {a, b, c}), ElementsAre(record, record, "missing"));
  EXPECT_THAT(notes, HasSubstr("it is full"));
}

TEST(Cache, ClearsOnlyItsOwnFiles) {
  const TemporaryFolder folder;
  folder.write("thesis.txt", "mine");
  FeatureCache cache(folder.path());
  cache.insert("one", {{a, "first"}});
  cache.clear();
  EXPECT_EQ(cache.usage().bytes, 0);
  EXPECT_EQ(contents_of(folder.path()).size(), 1);
}

class CachedJob : public TinyJob {
 protected:
  CachedJob() {
    resources.cache = folder / "cache";
    resources.progress.on_step = [this](std::string_view stage, int64_t /*done*/, int64_t total) {
      stages[std::string(stage)] = total;
      return true;
    };
  }

  /// How many images a run sends through the trunk.
  int64_t computed(const SettingsText& given = {}) {
    stages.clear();
    load_workload(open_dataset(data), settings(given), resources);
    return stages["Computing features"];
  }

  std::map<std::string, int64_t> stages;
};

TEST_F(CachedJob, GivesTheSameBitsColdWarmAndUncachedOnAnyThreads) {
  for (const SettingsText& given : {SettingsText{{"views", "3"}},
                                    {{"histogram", "true"}, {"size", "128"}, {"bins", "4"}},
                                    {{"recipe", "anchored"}}}) {
    resources.cache = folder / "cache";
    set_thread_count(1);
    const std::string cold = bits(train(given).model);
    set_thread_count(3);
    EXPECT_EQ(bits(train(given).model), cold);
    resources.cache.clear();
    EXPECT_EQ(bits(train(given).model), cold);
    set_thread_count(0);
  }
}

TEST_F(CachedJob, DecodesNothingWhenWarm) {
  const Workload cold = load_workload(open_dataset(data), settings(), resources);
  const Job job = open_job(open_dataset(data), settings(), resources);
  fs::remove_all(data);
  const Workload warm = load_workload(job, settings(), resources);
  EXPECT_EQ(warm.thumbnails, cold.thumbnails);
  EXPECT_EQ(decode_image(warm.thumbnails[0]).width, 96);
  EXPECT_EQ(warm.features.pooled(first_rows(images)).values(), cold.features.pooled(first_rows(images)).values());
}

TEST_F(CachedJob, RemembersEachImagesSummary) {
  EXPECT_EQ(computed(), images);
  const Workload warm = load_workload(open_dataset(data), settings(), resources);
  for (int i = 0; i < images; ++i)
    EXPECT_EQ(warm.data.items[i].summary.content, summarise_image(read_file(warm.data.file(i))).content);
}

TEST_F(CachedJob, ListsOrSkipsFilesWhoseFaultShowsOnlyInDecoding) {
  const std::vector<float> clean = train().predictions.z.values();
  resources.cache = folder / "cold";
  folder.write("data/bricks/0-cut.pgm", "P5 9 9 255\nab");
  folder.write("data/wood/z-cut.pgm", "P5 9 9 255\nabc");
  EXPECT_REFUSED(train(), "2 images cannot be read");
  folder.write("data/marble/empty.png", "");
  const dren::Run run = train({{"skip-bad", "true"}});
  EXPECT_THAT(notes, HasSubstr("z-cut.pgm"));
  EXPECT_EQ(run.predictions.z.values(), clean);

  Dataset all = open_dataset(data);
  const Predictions placed = run.model.predict_all(all, {.skip_bad = true});
  EXPECT_EQ(placed.z.values(), run.predictions.z.values());
  erase_at(all.items, placed.skipped);
  EXPECT_EQ(all.size(), images);
  for (const Item& item : all.items) EXPECT_THAT(item.path, Not(::testing::ContainsRegex("cut|empty")));
}

TEST_F(CachedJob, NamesTheCauseForEachUnreadableFile) {
  folder.write("data/wood/empty.jpg", "");
  folder.write("data/wood/cut.png", "P5 9 9 255\nab");
  fs::create_symlink("nowhere", data / "wood/broken.png");
  fs::resize_file(folder.write("data/wood/map.ppm", "P6 100000 100000 255\n"), 30'000'000'000);  // Sparse.
  for (const char* part : {"4 images", "empty.jpg: the file is empty", "cut.png: the file is cut off", "broken.png",
                           "map.ppm: 100000 x 100000 pixels is past the limit"}) {
    EXPECT_REFUSED(train(), part);
  }
}

TEST_F(CachedJob, RefusesAnImpossibleSplitBeforeTheTrunkRuns) {
  EXPECT_REFUSED(train({{"fold", "6"}}), "folds 1 to 5");
  EXPECT_EQ(stages["Computing features"], 0);
}

TEST_F(CachedJob, NoticesAllThatChangesAValue) {
  EXPECT_EQ(computed(), images);
  EXPECT_EQ(computed({{"lambda", "0.2"}, {"dim", "3"}, {"seed", "5"}, {"fold", "2"}}), 0);
  EXPECT_EQ(computed({{"size", "40"}}), images);
  EXPECT_EQ(computed({{"fit", "whole"}}), images);
  write_file(open_dataset(data).file(4), encode_png(generate_texture(0, 99, 48)));
  EXPECT_EQ(computed(), 1);
  write_narrow_trunk(weights, 1);
  EXPECT_EQ(computed(), images);
  resources.precision = Precision::exact;
  EXPECT_EQ(computed(), images);
}

TEST_F(CachedJob, RefusesAnImageThatChangesDuringTheRun) {
  const Job job = open_job(open_dataset(data), settings(), resources);
  write_file(job.data.file(4), encode_png(generate_texture(0, 99, 48)));
  EXPECT_REFUSED(load_workload(job, settings(), resources), "changed during the run");
}

TEST_F(CachedJob, OutlivesAnImageThatIsCutShortWhileItIsDecoded) {
  const fs::path file = folder.write("large.pgm", "P5 300 300 255\n" + std::string(90'000, 'x'));
  const std::string bytes = read_image_file(file);
  fs::resize_file(file, 0);
  EXPECT_EQ(decode_image(bytes).rgb.back(), 'x');
}

TEST_F(CachedJob, ReadsOnlyTheFilesThatHaveChangedWhenWarm) {
  const fs::path file = open_dataset(data).file(4);
  while (file_stamp(weights).empty()) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  const auto digest = [&] {
    stages.clear();
    return open_job(open_dataset(data), settings(), resources).data.items[4].version.digest;
  };
  const Digest first = digest();
  EXPECT_EQ(stages["Reading images"], images);
  EXPECT_EQ(digest(), first);
  EXPECT_EQ(stages["Reading images"], 0);

  // The same place, size and time of writing.
  const Job opened = open_job(open_dataset(data), settings(), {});
  const fs::file_time_type written = fs::last_write_time(file);
  const std::string other(fs::file_size(file), 'x');
  folder.write(file, other);
  fs::last_write_time(file, written);
  EXPECT_EQ(digest(), sha256(other));
  EXPECT_EQ(stages["Reading images"], 1);
  EXPECT_THAT([&] { load_workload(opened, settings(), {}); },
              ::testing::ThrowsMessage<InputError>(HasSubstr("changed during the run")));
}

TEST_F(CachedJob, RecoversFromADamagedCache) {
  const std::string first = bits(train().model);
  for (const auto& file : fs::directory_iterator(resources.cache)) fs::resize_file(file, file.file_size() / 2);
  EXPECT_EQ(bits(train().model), first);
  EXPECT_THAT(notes, HasSubstr("Damaged"));
  EXPECT_EQ(computed(), 0);
}

TEST_F(CachedJob, GoesOnWithoutACacheThatCannotBeWritten) {
  const std::string first = bits(train().model);
  EXPECT_THAT(notes, Not(HasSubstr("cache")));
  resources.cache = folder.write("a file", "") / "cache";  // Unlike permissions, this stops root too.
  EXPECT_EQ(bits(train().model), first);
  EXPECT_THAT(notes, HasSubstr("without adding to the feature cache"));
}

TEST_F(CachedJob, PeersShareOutTheImages) {
  const auto features = [&] {
    return load_workload(open_dataset(data), settings(), resources).features.pooled(first_rows(images)).values();
  };
  resources.cache.clear();
  const std::vector<float> alone = features();
  // Each peer's messages do not depend on the other's records, so the two can take turns.
  std::vector<std::string> sent;
  resources.peers = {1, 2, [&](const std::string& mine) { return std::vector{sent.emplace_back(mine), mine}; }};
  features();
  size_t round = 0;
  resources.peers = {0, 2, [&](const std::string& mine) { return std::vector{mine, sent.at(round++)}; }};
  EXPECT_EQ(features(), alone);
}

using PlacingWithACache = TinyJob;

TEST_F(PlacingWithACache, SharesFeaturesWithTrainingAndNoticesAChangedFile) {
  const fs::path cache = resources.cache = folder / "cache";
  const auto feature_bytes = [&] {
    const std::string digests = hex(sha256("file digests")).substr(0, 16);  // Those come once the files have aged.
    uintmax_t bytes = 0;
    for (const fs::path& shard : shards_in(cache))
      bytes += shard.filename().string().starts_with(digests) ? 0 : fs::file_size(shard);
    return bytes;
  };
  train().model.save(folder / "model.safetensors");
  const Model model = Model::load(folder / "model.safetensors");
  const Dataset placed = open_dataset(data);
  const auto novelty = [&](const Model& judge, const fs::path& folder) {
    return judge.predict_all(placed, {.cache = folder}).novelty;
  };
  const uintmax_t after_training = feature_bytes();
  EXPECT_EQ(novelty(model, cache), novelty(model, {}));
  EXPECT_EQ(feature_bytes(), after_training);

  write_file(placed.file(3), encode_png(Image::black(40, 40)));
  EXPECT_EQ(novelty(model, cache), novelty(model, {}));
  const uintmax_t with_new_image = feature_bytes();
  EXPECT_GT(with_new_image, after_training);
  EXPECT_EQ(novelty(model, cache), novelty(model, {}));
  EXPECT_EQ(feature_bytes(), with_new_image);

  for (const Model& other : {train({{"finetune", "true"}}).model, model.reading("2", "")}) {
    EXPECT_EQ(other.predict_all(placed, {.features = true, .cache = cache}).features.values(),
              other.predict_all(placed, {.features = true}).features.values());
  }
}

}  // namespace
}  // namespace dren::testing
