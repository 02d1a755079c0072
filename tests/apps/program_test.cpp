// The program as a user runs it.

#include <dren/data/csv.h>
#include <dren/data/io/process.h>
#include <dren/data/npy.h>

#include "support/training.h"

#include <algorithm>
#include <future>

namespace dren::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;

struct Result {
  int status;
  std::string output, errors;
};

class Program : public TinyJob {
 protected:
  /// Runs a line of shell in the test's folder, where `dren` is the program and can download nothing.
  Result shell(const std::string& line) const {
    const std::string setting =
        R"(cd "$1" && export PATH="$2:$PATH" HOME="$1" XDG_CACHE_HOME="$1/home" HF_HOME="$1/hub" HF_HUB_CACHE="$1/hub" HF_HUB_OFFLINE=1; )";
    std::string output;
    const ProgramResult result =
        run_program({"sh", "-c", setting + line, "sh", folder.path(), fs::path(DREN_PROGRAM).parent_path()},
                    [&](std::string_view more) { output += more; });
    return {result.status, output, result.errors};
  }

  std::string output_of(const std::string& line) const {
    const Result result = shell(line);
    EXPECT_EQ(result.status, 0) << line << '\n' << result.errors;
    return result.output;
  }

  void expect_refused(const std::string& line, const std::string& cause) const {
    const Result result = shell(line);
    EXPECT_EQ(result.status, 2) << line;
    EXPECT_THAT(result.errors, HasSubstr(cause));
    EXPECT_EQ(result.output, "");
  }

  const std::string train = "dren train data --weights narrow.safetensors --size 32 --epochs 3 --device cpu ";
};

double number_after(const std::string& json, const std::string& name) {
  return std::stod(json.substr(json.find('"' + name + "\":") + name.size() + 3));
}

std::vector<std::vector<std::string>> rows_of(const std::string& csv) {
  CsvReader reader(csv);
  std::vector<std::vector<std::string>> rows;
  for (std::vector<std::string> cells; reader.next(cells);) rows.push_back(cells);
  return rows;
}

TEST_F(Program, PlacesAndScoresDeepImagesByTheRangeAndBandsGiven) {
  output_of(train + "--out run");
  folder.write("new/bricks/a.ppm", "P3 2 1 65535 0 0 9 4095 4095 9");
  for (const std::string command : {"dren embed run new ", "dren knn run new "}) {
    expect_refused(command, "--range");
    expect_refused(command + "--range 0,4095 --bands 4", "band 4");
    EXPECT_NE(output_of(command + "--range -1,4095 --bands 2"), "");
  }
}

TEST_F(Program, HasHelpWithAnExampleForEachCommand) {
  for (const std::string command : {"train", "embed", "knn", "info", "cache", "demo"}) {
    EXPECT_THAT(output_of("dren --help"), HasSubstr("  " + command + " "));
    EXPECT_THAT(output_of("dren " + command + " --help"), HasSubstr("Examples:\n  dren " + command));
  }
  EXPECT_THAT(output_of("dren info"), HasSubstr("PNG"));
}

TEST_F(Program, RefusesBadUsageWithCode2) {
  expect_refused("dren", "a command is needed");
  expect_refused("dren trian", "trian: there is no such command");
  expect_refused("dren train data", "--out is required");
  expect_refused("dren train nowhere --out run", "nowhere");
  expect_refused(train + "--out run --lamda 1", "--lamda");
  expect_refused(train + "--out run --dim 0", "--dim: 0 is not between");
  expect_refused(train + "--out run --precision high", "--precision");
  expect_refused(train + "--out run --histogram", "--histogram-window");
  expect_refused(train + "--out narrow.safetensors", "narrow.safetensors");
  expect_refused("dren embed run data --out placed.xls", ".csv, .npy or .html");
  expect_refused("dren knn narrow.safetensors", "not a model");
  EXPECT_FALSE(fs::exists(out));
}

TEST_F(Program, ReproducesARunWithKnnAndEmbed) {
  const std::string closing = output_of(train + "--out run");
  EXPECT_THAT(closing, HasSubstr("Accuracy: "));
  EXPECT_THAT(closing, HasSubstr("report.html holds pictures of your images, and their names, labels and groups"));
  const std::string metrics = output_of(train + "--out run --json --threads 1");
  EXPECT_EQ(metrics, read_file(out / "metrics.json"));
  for (const std::string arguments : {"run", "run/model.safetensors data"}) {
    EXPECT_EQ(number_after(output_of("dren knn --device cpu --json " + arguments), "knn_accuracy"),
              number_after(metrics, "knn_accuracy"));
  }
  EXPECT_EQ(output_of("dren knn run --baseline tsne --json --device cpu"),
            output_of("dren knn run/model.safetensors data --baseline tsne --json --device cpu"));
  expect_refused("dren knn run/model.safetensors", "name the DATA");

  const auto trained = rows_of(read_file(out / "embedding.csv"));
  const auto placed = rows_of(output_of("dren embed run --device cpu data/" + trained[9][0] + " data"));
  ASSERT_EQ(placed.size(), images + 2);
  EXPECT_EQ(placed[1], placed[10]);
  for (int row = 1; row <= images; ++row) {
    std::vector<std::string> expected = trained[row];
    expected.erase(expected.begin() + 6, expected.begin() + 8);  // The label and the split.
    expected[0] = "data/" + expected[0];
    EXPECT_EQ(placed[row + 1], expected);
  }
}

TEST_F(Program, EmbedEndsWithTheUnknownShareTheAccuracyAndTheClassesThatTheModelLacks) {
  output_of(train + "--out run");
  write_textures(folder / "next", {.classes = classes + 1, .images_per_class = 4, .size = 48, .seed = 1});
  const std::string lacking = texture_names()[classes];
  const std::string notes = shell("dren embed run next --out next.html").errors;
  for (const std::string& part : {std::string("Unknown: "), std::string("Of the 12 that"), lacking + " (4, "})
    EXPECT_THAT(notes, HasSubstr(part));
  EXPECT_THAT(read_file(folder / "next.html"), HasSubstr(",\"" + lacking + "\"]"));
}

TEST_F(Program, NamesTheCostOfABetterTrunkWhenAccuracyLeavesRoom) {
  const std::string closing = output_of(train + "--out run --label-by '([0-9])[.]jpg'");  // Labels that say nothing.
  ASSERT_LT(number_after(read_file(out / "metrics.json"), "accuracy"), 0.95);
  EXPECT_THAT(closing, ::testing::ContainsRegex("--backbone dinov2-small .* about [0-9]+ second"));
}

TEST_F(Program, SaysInTheFigureWhenTheScoreRestsOnAHandful) {
  EXPECT_THAT(output_of(train + "--out run"), HasSubstr("rests on a handful of images"));
  EXPECT_THAT(read_file(out / "map.svg"), HasSubstr("rests on a handful of images"));
}

TEST_F(Program, EmbedsIntoEachFormat) {
  output_of(train + "--out run --dim 3");
  output_of(
      "dren embed run data --out z.npy && dren embed run data --features --out f.npy && dren embed run \"$PWD/data\" "
      "--out page.html");
  expect_refused("dren embed run data --out run/embedding.csv", "belongs to a run");
  EXPECT_THAT(NpyArray(read_file(folder / "z.npy")).shape(), ::testing::ElementsAre(images, 3));
  EXPECT_THAT(NpyArray(read_file(folder / "f.npy")).shape(), ::testing::ElementsAre(images, 32));
  for (const fs::path& page : {folder / "page.html", out / "report.html", out / "map.svg"}) {
    EXPECT_EQ(read_file(page).find(folder.path().filename()), std::string::npos) << page;
  }
}

TEST_F(Program, EmbedWritesSeveralOutputsOrNone) {
  output_of(train + "--out run");
  output_of("dren embed run data --out a,b.csv --out a.npy --out a.html");
  for (const std::string format : {"csv", "npy", "html"}) {
    output_of("dren embed run data --out alone." + format);
    EXPECT_EQ(read_file(folder / ("alone." + format)),
              read_file(folder / (format == "csv" ? "a,b.csv" : "a." + format)));
  }
  folder.write("mine.csv", "path,label\n");
  expect_refused("dren embed run data --out new.npy --out mine.csv", "--overwrite");
  expect_refused("dren embed run data --out new.npy --out ./new.npy", "named twice");
  EXPECT_FALSE(fs::exists(folder / "new.npy"));
}

TEST_F(Program, StreamsTheCsvsRowsAsJsonAndGoesOnAfterABadFile) {
  output_of(train + "--out run");
  const auto rows = rows_of(output_of("dren embed run data"));
  const auto line_of = [&](int row) {
    const std::vector<std::string>& cells = rows[row];
    return text(R"({"path":")", cells[0], R"(","z1":)", cells[1], R"(,"z2":)", cells[2], R"(,"predicted":")", cells[3],
                R"(","confidence":)", cells[4], R"(,"novelty":)", cells[5], R"(,"unknown":)", cells[6],
                R"(,"runner_up":")", cells[7], "\"}\n");
  };
  // As Windows saves a list, and with no end to its last line.
  folder.write("paths", text("\xEF\xBB\xBF", rows[1][0], "\r\n\r\na \"b\"\r\ndata\r\n", rows[2][0]));
  EXPECT_EQ(output_of("dren embed run - --json <paths"),
            line_of(1) + R"({"path":"a \"b\"","error":"a \"b\": cannot read it: No such file or directory"})" + "\n" +
                R"({"path":"data","error":"data: this is a folder, where a file is needed"})" + "\n" + line_of(2));
  const std::string all = "find data -type f | LC_ALL=C sort | dren embed run - ";
  EXPECT_EQ(output_of(all + "--json"), output_of("dren embed run data --json"));
  EXPECT_EQ(output_of(all + "--json --features"), output_of("dren embed run data --json --features"));
  EXPECT_EQ(rows_of(output_of(all)), rows);
  expect_refused("dren embed run - --json --out a.csv", "takes no --out");
  expect_refused("dren embed run - --json <narrow.safetensors", "not UTF-8 text");

  // The input stays open until the answer has come.
  EXPECT_EQ(output_of(text("mkfifo answers && { { echo ", rows[1][0], "; timeout 60 head -n 1 answers >&3; echo ",
                           "waited >&3; } | dren embed run - --json >answers; } 3>&1")),
            line_of(1) + "waited\n");
}

TEST_F(Program, EmbedReplacesOnlyItsOwnOutputs) {
  output_of(train + "--out run");
  for (const std::string options :
       {"--out a.csv", "--features --out a.csv", "--out a.csv", "--out a.html", "--out a.html"}) {
    output_of("dren embed run data " + options);
  }
  fs::copy(out / "embedding.csv", folder / "copied.csv");
  fs::copy(out / "report.html", folder / "copied.html");
  folder.write("mine.csv", "path,label\n");
  for (const std::string name : {"copied.csv", "copied.html", "mine.csv"}) {
    expect_refused("dren embed run data --out " + name, "--overwrite");
    output_of("dren embed run data --overwrite --out " + name);
  }
  output_of("touch empty.csv && dren embed run data --out empty.csv");
}

TEST_F(Program, EmbedNeverReplacesTheLabelsThatItFound) {
  Random random({0});
  std::string labels = "label\n";
  for (int row = 0; row < 30; ++row) labels += text(row % 2, '\n');
  folder.write("new.npy", encode_npy(Tensor::normal({30, 4}, 1, random).values(), 30, 4));
  folder.write("new.csv", labels);
  output_of("dren train new.npy --epochs 1 --device cpu --out run");
  expect_refused("dren embed run new.npy --overwrite --out new.csv", "one of the inputs");
  EXPECT_EQ(read_file(folder / "new.csv"), labels);
}

TEST_F(Program, ListsUnreadableFilesOrSkipsThem) {
  const std::string whole = read_file(open_dataset(data).file(0));
  const fs::path first = open_dataset(data).file(0).parent_path();
  write_file(first / "cut-1.jpg", whole.substr(0, whole.size() - 100));
  write_file(first / "cut-2.jpg", whole.substr(0, 100));
  expect_refused(train + "--out run", "cut-1.jpg");
  expect_refused(train + "--out run", "cut-2.jpg");
  output_of(train + "--out run --skip-bad");
  expect_refused("dren embed run data --out placed.csv", "cut-1.jpg");
  EXPECT_FALSE(fs::exists(folder / "placed.csv"));
  EXPECT_EQ(rows_of(output_of("dren embed run data --skip-bad")).size(), images + 1);
  EXPECT_EQ(rows_of(output_of("dren embed run missing.jpg data --skip-bad")).size(), images + 1);
}

TEST_F(Program, GivesOneModelHoweverAListOrATableIsSaved) {
  std::string list = "path,label\n", messy_list = "\ufeffMy photos;;\r\n\r\nLABEL ; Path\r\n";
  std::string table = "label,f1,f2\n", messy_table = "Run 4\r\nLabel\tf1\tf2\r\n";
  int row = 0;
  for (Dataset dataset = open_dataset(data); Item& item : dataset.items) {
    list += text("data/", item.path, ",é", item.label, '\n');
    std::ranges::replace(item.path, '/', '\\');
    messy_list += text(" \"é", item.label, "\" ; data\\", item.path, "\r\n;\r\n");
    table += text("é", item.label, ',', ++row, ".5,", item.label.size(), '\n');
    messy_table += text('\xe9', item.label, '\t', row, ",5\t\"", item.label.size(), "\"\r\n");
  }
  const auto model_of = [&](const std::string& csv, const std::string& options = "") {
    folder.write("given.csv", csv);
    output_of(
        "rm -rf run; dren train given.csv --weights narrow.safetensors --size 32 --epochs 3 --device cpu --out run" +
        options);
    return hex(sha256_of_file(out / "model.safetensors"));
  };
  EXPECT_EQ(model_of(messy_list), model_of(list));
  EXPECT_EQ(model_of(messy_table, " --encoding windows-1252"), model_of(table));
}

TEST_F(Program, ReadsAConfigurationThatTheCommandLineOverrides) {
  folder.write("windows.toml",
               "\xEF\xBB\xBF# Mine\r\nrecipe = paper\r\ndim = 4\r\ntest_fraction = 0.25\r\nsum-votes = "
               "true\r\nnormalise-bins = false\r\nthreads = 1\r\ngroup-by = '_([0-9]{3})\\.'\r\n");
  const std::string settings =
      output_of(train + "--out run --config windows.toml --dim 3 >/dev/null && dren info run | tee saved.toml");
  for (const char* line : {"recipe = paper\n", "dim = 3\n", "test-fraction = 0.25\n", "sum-votes = true\n",
                           "normalise-bins = false\n", "group-by = '_([0-9]{3})\\.'\n"}) {
    EXPECT_THAT(settings, HasSubstr(line));
  }
  output_of("dren train data --out again --config saved.toml --device cpu");
  EXPECT_EQ(contents_of(folder / "again"), contents_of(out));
  for (const std::string regex : {"[a-z]+_[0-9]", "_([^_#' ]+)[.]"}) {
    const std::string line = "group-by = '" + regex + "'\n";
    folder.write("regex.toml", regex.front() == '[' ? "group-by = " + regex + "  # Unquoted.\n" : line);
    EXPECT_THAT(output_of(train + "--out regex --overwrite --config regex.toml && dren info regex"), HasSubstr(line));
  }
  folder.write("comment.toml", "group-by = '_([0-9]+)'  # It's the photograph's number.\n");
  EXPECT_THAT(output_of(train + "--out comment --config comment.toml && dren info comment"),
              HasSubstr("group-by = '_([0-9]+)'\n"));
  folder.write("typo.toml", "lamda = 1\n");
  expect_refused(train + "--out run --config typo.toml", "lamda");
  expect_refused(train + "--out run --config missing.toml", "missing.toml");
}

TEST_F(Program, TakesTheOptionsForReadingWhereverDataIsNamed) {
  std::string table = "kind,a,b,c,d\n";
  std::string reordered = "b,extra,a\n";
  for (int row = 0; row < 40; ++row) {
    const double a = row % 2 * 5 + row * 0.01;
    const int b = row * row % 7;
    table += text(row % 2 == 0 ? "\xe9" : "x", ',', a, ',', b, ",?,?\n");
    reordered += text(b, ",9,", a, '\n');
  }
  folder.write("table.csv", table);
  folder.write("reordered.csv", reordered);
  folder.write("options.toml",
               "encoding = latin1\nlabel_column = kind\nignore-column = c\nignore-column = d\nexclude = [3]{2,2}\n");
  const Result trained = shell("dren train table.csv --out run --config options.toml");
  EXPECT_THAT(trained.errors,
              ::testing::AllOf(HasSubstr("passes over 1: 33"), HasSubstr("é (19)"), Not(HasSubstr("Other columns"))));
  const std::string reading = " --exclude 99 table.csv --encoding latin1 --label-column kind";
  EXPECT_EQ(rows_of(output_of("dren embed run reordered.csv")).at(2).at(1),
            rows_of(output_of("dren embed run" + reading)).at(2).at(1));
  EXPECT_THAT(output_of("dren knn run" + reading), HasSubstr("100"));
  EXPECT_THAT(output_of("dren sweep --out sweep --dims 2 --lambdas 0 --folds 1 --methods resnet --epochs 1" + reading),
              HasSubstr("sweep"));
  expect_refused("dren knn run --exclude x", "belong to DATA");
}

TEST_F(Program, EmbedsEveryPictureOfAFolderWhateverItsLayout) {
  output_of(train + "--out run");
  output_of(
      "mkdir -p new/train/a new/test/a new/more && for f in train/a/1 train/a/1_mask test/a/2 more/3 more/4; do "
      "cp \"$(find data -type f | head -1)\" new/$f.png; done");
  folder.write("new.jsonl", R"({"file_name": "1.png", "line": 3})");
  std::vector<std::string> paths;
  for (const auto& row :
       rows_of(output_of("dren embed run new new/more/4.png new/more/3.png new.jsonl --exclude '^4'")))
    paths.push_back(row[0]);
  EXPECT_THAT(paths, ::testing::ElementsAre("path", "new/more/3.png", "new/test/a/2.png", "new/train/a/1.png",
                                            "new/more/3.png", "new/train/a/1.png"));
}

TEST_F(Program, KeepsNamesAsText) {
  const std::vector<std::string> names = texture_names();
  fs::rename(data / names[0], data / "=1+1");
  fs::rename(data / names[1], data / "<script>\x1b[2J");
  fs::rename(data / names[2], data / "caf\xE9");
  const Result result = shell(train + "--encoding windows-1252 --out run && dren info run");
  ASSERT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.output + result.errors, Not(HasSubstr("\x1b")));
  for (const char* table : {"embedding.csv", "suspects.csv"}) {
    EXPECT_THAT(read_file(out / table), Not(::testing::ContainsRegex("[\n,]\"?=")));
  }
  EXPECT_THAT(read_file(out / "map.svg"), Not(HasSubstr("<script>")));
}

TEST_F(Program, ShowsAndClearsTheCache) {
  output_of(train + "--out run");
  // The features, the near copies, and the hashes of any files that are a few seconds old.
  EXPECT_THAT(output_of("dren cache"), ::testing::ContainsRegex("home/dren/features: 1 MB in [23] files,"));
  EXPECT_THAT(output_of("dren cache clear && dren cache"), HasSubstr("0 MB in 0 files"));
}

TEST_F(Program, GivesTheSameBitsAfterBeingKilledAtAnyMoment) {
  const std::string job = train + "--recipe paper --views 3 ";
  const auto start = std::chrono::steady_clock::now();
  output_of(job + "--out undisturbed --cache other");
  const std::chrono::duration<double> length = std::chrono::steady_clock::now() - start;
  Random random({0});
  for (int trial = 0; trial < 20; ++trial) {
    output_of(text("rm -rf run home; timeout -s KILL ", random.uniform(0.1, 1) * length.count(), ' ', job,
                   "--out run; ", job, "--out run"));
    ASSERT_EQ(contents_of(out), contents_of(folder / "undisturbed")) << trial;
  }
}

TEST_F(Program, KeepsTheEarlierRunWhenTheDiskIsFull) {
  output_of(train + "--out run");
  const auto earlier = contents_of(out);
  // Past this limit on a file's size, writes fail as they do on a full disk.
  const Result result = shell("trap '' XFSZ; ulimit -f 20; " + train + "--out run --overwrite --dim 3 --cache other");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.errors, HasSubstr("model.safetensors"));
  EXPECT_EQ(contents_of(out), earlier);
  output_of(train + "--out run --overwrite --cache other");
  EXPECT_EQ(contents_of(out), earlier);
}

TEST_F(Program, SharesOneCacheBetweenTwoRuns) {
  auto first = std::async(std::launch::async, [&] { output_of(train + "--out first"); });
  output_of(train + "--out second");
  first.get();
  output_of(train + "--out run --cache other");
  EXPECT_EQ(contents_of(folder / "first"), contents_of(out));
  EXPECT_EQ(contents_of(folder / "second"), contents_of(out));
}

TEST_F(Program, RunsTheDemoWithNothingToDownload) {
  const Result result = shell("dren demo --size 32 --epochs 3");
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.errors, HasSubstr("random weights"));
  EXPECT_THAT(result.output, HasSubstr("New images, placed on the map"));
}

}  // namespace
}  // namespace dren::testing
