// time_report IMAGES WEIGHTS OUT trains with no cache and prints the report's share of the time. It then repeats the
// run's points up to the limit, and writes that page as OUT/largest.html.

#include <dren/apps/pages.h>
#include <dren/data/io/files.h>
#include <dren/data/views.h>
#include <dren/engine/ops.h>
#include <dren/engine/parallel.h>

#include <chrono>
#include <iostream>

namespace dren {
namespace {

double seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// A run makes its thumbnails between other work, so they are timed apart, from views of the same size.
double thumbnail_seconds(const Dataset& data) {
  std::vector<Image> views(64);
  parallel_for(std::ssize(views), [&](int64_t at) {
    views[at] = test_view(decode_image(read_file(data.file(at * data.size() / std::ssize(views)))), {});
  });
  return seconds([&] { parallel_for(data.size(), [&](int64_t at) { thumbnail_jpeg(views[at % views.size()]); }); });
}

Report repeated(const Report& report, const std::vector<std::string>& thumbnails) {
  Report large = report;
  std::vector<int32_t> sources(report_point_limit);
  large.points.clear();
  for (size_t at = 0; at < sources.size(); ++at) {
    sources[at] = static_cast<int32_t>(at % report.points.size());
    large.points.push_back(report.points[sources[at]]);
  }
  const Tensor rows = Tensor::from_indices(sources, {report_point_limit});
  Random random({0});
  large.coordinates = take_rows(report.coordinates, rows) + Tensor::normal({report_point_limit, 2}, 0.3F, random);
  large.features = [all = report.features(sources)](std::span<const int32_t> points) { return rows_of(all, points); };
  large.likeness = [z = large.coordinates](std::span<const int32_t> points) { return rows_of(z, points); };
  large.thumbnail = [thumbnails](int64_t point) { return thumbnails[point % thumbnails.size()]; };
  return large;
}

void time_report(const std::string& images, const std::string& weights, const std::filesystem::path& out) {
  RunFolderOptions options = with_pages(true);
  double writing = 0, aside = 0, likeness = 0;
  Report large;
  const auto timed = [&, pages = options.pages](const Run& run) {
    std::map<std::string, std::string> files;
    writing = seconds([&] { files = pages(run); });
    aside = seconds([&] {
      likeness = seconds([&] { report_of(run).likeness(first_rows(run.workload.data.size())); });
      large = repeated(report_of(run), run.workload.thumbnails);
    });
    return files;
  };
  options.pages = timed;
  const Settings settings = Settings::parse({{"weights", weights}});
  const double whole = seconds([&] { train_into(out, open_dataset(images), settings, {}, options); }) - aside;
  const double thumbnails = thumbnail_seconds(open_dataset(images));
  std::cout << "run " << whole << " s; thumbnails " << thumbnails << " s; page and figure " << writing
            << " s, of which the layout by likeness " << likeness << " s; adds "
            << 100 * (thumbnails + writing) / (whole - thumbnails - writing) << "%\n";
  std::cout << report_point_limit << " points: " << seconds([&] {
    write_file(out / "largest.html", report_html(large));
    write_file(out / "largest.svg", report_svg(large));
  }) << " s\n";
}

}  // namespace
}  // namespace dren

int main(int count, char** words) try {
  dren::require(count == 4, "usage: time_report IMAGES WEIGHTS OUT");
  dren::time_report(words[1], words[2], words[3]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
