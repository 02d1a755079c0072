// Lets tests/parity/test_images.py see dren's pixels, and times the way from a file to a trunk's input.
//
//   image_tool decode FILE                     these three write a PPM file to standard output
//   image_tool resize FILE WIDTH HEIGHT
//   image_tool view FILE SIZE crop|whole|draft
//   image_tool time FILE...

#include <dren/data/io/files.h>
#include <dren/data/resize.h>
#include <dren/data/views.h>

#include <algorithm>
#include <chrono>
#include <iomanip>
#include <iostream>

namespace {

using Arguments = std::vector<std::string>;

dren::Image make_image(const Arguments& arguments) {
  const std::string bytes = dren::read_file(arguments.at(1));
  if (arguments[0] == "decode") return dren::decode_image(bytes);
  const int64_t size = std::stoll(arguments.at(2));
  if (arguments[0] == "resize") return dren::resize(dren::decode_image(bytes), size, std::stoll(arguments.at(3)));
  const dren::Preprocessing preprocessing{.size = size,
                                          .fit = arguments.at(3) == "whole" ? dren::Fit::whole : dren::Fit::crop,
                                          .draft = arguments[3] == "draft"};
  return dren::test_view(dren::decode_image(bytes, preprocessing.decoding()), preprocessing);
}

/// Prints the mean over the files of each one's quickest of five tries.
void time_each(std::string_view name, const std::vector<std::string>& files,
               const std::function<void(const std::string&)>& task) {
  using Milliseconds = std::chrono::duration<double, std::milli>;
  Milliseconds total{};
  for (const std::string& bytes : files) {
    Milliseconds best = Milliseconds::max();
    for (int attempt = 0; attempt < 5; ++attempt) {
      const auto start = std::chrono::steady_clock::now();
      task(bytes);
      best = std::min<Milliseconds>(best, std::chrono::steady_clock::now() - start);
    }
    total += best;
  }
  std::cout << std::setw(28) << std::left << name << std::setprecision(3) << total.count() / files.size() << " ms\n";
}

void time_files(const Arguments& arguments) {
  std::vector<std::string> files;
  for (size_t i = 1; i < arguments.size(); ++i) files.push_back(dren::read_file(arguments[i]));
  std::vector<float> input(224 * 224 * 3);
  const auto to_input = [&](const dren::Preprocessing& preprocessing) {
    return [&input, preprocessing](const std::string& bytes) {
      const dren::Image image = dren::decode_image(bytes, preprocessing.decoding());
      dren::normalise(dren::test_view(image, preprocessing), input);
    };
  };
  time_each("decode", files, [](const std::string& bytes) { dren::decode_image(bytes); });
  time_each("to input, exact", files, to_input({}));
  time_each("to input, fast", files, to_input({.draft = true}));
  time_each("to input, fast, whole", files, to_input({.fit = dren::Fit::whole, .draft = true}));
  const dren::Image view = dren::test_view(dren::decode_image(files.at(0)), {});
  time_each("thumbnail of a view", {""}, [&](const std::string&) { dren::thumbnail_jpeg(view); });
}

}  // namespace

int main(int count, char** words) try {
  const Arguments arguments(words + 1, words + count);
  if (arguments.at(0) == "time") {
    time_files(arguments);
  } else {
    const dren::Image image = make_image(arguments);
    std::cout << "P6 " << image.width << ' ' << image.height << " 255\n" << dren::bytes_of(image.rgb);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
