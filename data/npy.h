#pragma once

// NumPy's file format for one array.

#include <dren/data/io/bytes.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dren {

/// The array in an .npy file: any float, integer, boolean or string type, in either byte order and either array order.
/// It borrows the bytes, and throws InputError with the cause alone.
class NpyArray {
 public:
  explicit NpyArray(std::string_view bytes);

  const std::vector<int64_t>& shape() const { return shape_; }
  /// The elements, last axis fastest.
  std::vector<float> numbers() const;
  /// The same as text, with numbers in full. Byte strings are left in the encoding that they have.
  std::vector<std::string> texts() const;

  /// Whether the elements lie as a C++ array of that float or unsigned type does. Only then can they be copied whole.
  template <class Number>
  bool holds() const {
    return kind_ == (std::is_floating_point_v<Number> ? 'f' : 'u') && element_size_ == sizeof(Number) &&
           order_ == ByteOrder::little && !first_axis_fastest_;
  }
  template <class Number>
  std::vector<Number> elements() const {
    check_length();
    std::vector<Number> values(count_);
    elements_.copy(reinterpret_cast<char*>(values.data()), elements_.size());
    return values;
  }

 private:
  void read_type(std::string_view description);
  void check_length() const;
  int64_t offset_of(int64_t index) const;
  double number_at(int64_t offset) const;
  std::string text_at(int64_t offset) const;

  std::string_view elements_;
  std::vector<int64_t> shape_;
  int64_t count_ = 1;
  char kind_ = 'f';
  int64_t element_size_ = 0;
  ByteOrder order_ = ByteOrder::little;
  bool first_axis_fastest_ = false;
};

/// Whether a file begins as an .npy file does.
bool looks_like_npy(std::string_view start);

/// An .npy file of elements that have NumPy's `type`, such as "<u2", last axis fastest.
std::string encode_npy(std::string_view elements, std::string_view type, std::span<const int64_t> shape);

/// An .npy file of float32 rows.
std::string encode_npy(std::span<const float> values, int64_t rows, int64_t columns);

}  // namespace dren
