#include <dren/data/loader.h>
#include <dren/data/textures.h>

#include "support/errors.h"
#include "support/files.h"

namespace dren::testing {
namespace {

class Loader : public ::testing::Test {
 protected:
  Loader() {
    write_textures(folder.path(), {.classes = 3, .images_per_class = 10, .size = 24});
    dataset = open_dataset(folder.path());
    summarise_images(dataset);
    partition = split_dataset(dataset);
  }

  static std::vector<int32_t> labels_of_epoch(ImageLoader& loader, int64_t epoch) {
    std::vector<int32_t> labels;
    for (int64_t step = 0; step < loader.steps(); ++step) {
      std::ranges::copy(loader(epoch, step)[1].indices(), std::back_inserter(labels));
    }
    return labels;
  }

  TemporaryFolder folder;
  Dataset dataset;
  Partition partition;
  LoaderOptions options = {.batch_size = 4, .preprocessing = {.size = 16}};
};

TEST_F(Loader, GivesTestViewsInOrder) {
  ImageLoader loader(dataset, partition, Split::test, options);
  const std::vector<int32_t> items = partition.rows(Split::test);
  ASSERT_EQ(items.size(), 6);
  loader(0, 0);
  const std::vector<Tensor> batch = loader(0, 1);
  ASSERT_EQ(batch[0].shape(), Shape({2, 16, 16, 3}));
  std::vector<float> expected(batch[0].count() / 2);
  normalise(test_view(decode_image(read_image_file(dataset.file(items[5]))), options.preprocessing), expected);
  EXPECT_TRUE(std::ranges::equal(expected, std::span(batch[0].data() + expected.size(), expected.size())));
  EXPECT_THAT(batch[1].indices(), ::testing::ElementsAre(partition.labels[items[4]], partition.labels[items[5]]));
  EXPECT_REFUSED(loader(0, 2), "there is no step 2");
}

TEST_F(Loader, ShufflesAndAugmentsEachEpochWhateverWasAskedBefore) {
  ImageLoader loader(dataset, partition, Split::train, options);
  const std::vector<int32_t> first = labels_of_epoch(loader, 0);
  const std::vector<int32_t> second = labels_of_epoch(loader, 1);
  EXPECT_EQ(first.size(), partition.rows(Split::train).size());
  EXPECT_NE(first, second);
  EXPECT_THAT(first, ::testing::UnorderedElementsAreArray(second));

  ImageLoader resumed(dataset, partition, Split::train, options);
  resumed(7, 3);
  EXPECT_EQ(resumed(2, 0)[0].values(), loader(2, 0)[0].values());

  std::ranges::fill(partition.sides, Split::test);
  partition.sides[0] = Split::train;
  ImageLoader one_image(dataset, partition, Split::train, options);
  EXPECT_NE(one_image(0, 0)[0].values(), one_image(1, 0)[0].values());
}

TEST_F(Loader, ThrowsABackgroundFailureAtItsOwnBatch) {
  const std::filesystem::path file = dataset.file(partition.rows(Split::test).back());
  std::filesystem::remove(file);
  ImageLoader loader(dataset, partition, Split::test, options);
  loader(0, 0);
  EXPECT_REFUSED(loader(0, 1), file.string());
}

}  // namespace
}  // namespace dren::testing
