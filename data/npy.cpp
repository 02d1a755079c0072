#include <dren/data/io/files.h>
#include <dren/data/npy.h>
#include <dren/data/strings.h>

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace dren {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

/// The header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }. This gives what
/// follows a key's colon.
std::string_view after_key(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  require(colon != std::string_view::npos, "the NPY header has no '", key, "'");
  return trimmed(header.substr(colon + 1));
}

int64_t whole_number(std::string_view digits) {
  if (digits.ends_with('L')) digits.remove_suffix(1);  // Python 2's long.
  int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  require(error == std::errc() && end == digits.end() && number >= 0, "the NPY header is damaged");
  return number;
}

std::vector<int64_t> read_shape(std::string_view tuple) {
  const size_t close = tuple.find(')');
  require(tuple.starts_with('(') && close != std::string_view::npos, "the NPY header is damaged");
  std::vector<int64_t> shape;
  for (std::string_view rest = trimmed(tuple.substr(1, close - 1)); !rest.empty();) {
    require(shape.size() < 64, "the NPY header is damaged");
    const size_t comma = std::min(rest.find(','), rest.size());
    shape.push_back(whole_number(trimmed(rest.substr(0, comma))));
    rest = trimmed(rest.substr(std::min(comma + 1, rest.size())));
  }
  return shape;
}

}  // namespace

bool looks_like_npy(std::string_view start) { return start.starts_with(magic); }

NpyArray::NpyArray(std::string_view bytes) {
  require(looks_like_npy(bytes), "not an NPY file");
  ByteReader reader(bytes, magic.size());
  const int version = static_cast<uint8_t>(reader.take(2)[0]);  // The minor version follows.
  require(version >= 1 && version <= 3, "NPY version ", version, " is newer than dren can read");
  const std::string_view header = reader.take(version == 1 ? reader.read<uint16_t>() : reader.read<uint32_t>());
  elements_ = reader.rest();

  read_type(after_key(header, "descr"));
  first_axis_fastest_ = after_key(header, "fortran_order").starts_with("True");
  shape_ = read_shape(after_key(header, "shape"));
  for (const int64_t extent : shape_) {
    require(!__builtin_mul_overflow(count_, extent, &count_), "the NPY header is damaged");
  }
}

void NpyArray::read_type(std::string_view description) {
  require(!description.starts_with('['), "the array has named fields; save a plain array of numbers");
  const size_t close = description.find_first_of("'\"", 1);
  require(close != std::string_view::npos && close >= 3, "the NPY header is damaged");
  const std::string_view type = description.substr(1, close - 1);  // Such as <f4.
  order_ = type[0] == '>' ? ByteOrder::big : ByteOrder::little;
  kind_ = type[1];
  require(kind_ != 'O', "the array holds pickled Python objects; save it with astype(float) or astype(str)");
  const auto refuse_unless = [&](bool known) {
    require(known, "the array's type is ", type, "; save it with astype(float) or astype(str)");
  };
  refuse_unless(std::string_view("fiubSU").find(kind_) != std::string_view::npos);
  const int64_t size = whole_number(type.substr(2));
  const bool is_text = kind_ == 'S' || kind_ == 'U';
  refuse_unless(is_text ? size >= 1 && size < 1 << 20
                        : size == 2 || size == 4 || size == 8 || (size == 1 && kind_ != 'f'));
  element_size_ = kind_ == 'U' ? 4 * size : size;
}

/// The elements are checked only when they are wanted, so that a caller can first refuse a shape that is too large.
void NpyArray::check_length() const {
  require(count_ <= std::ssize(elements_) / element_size_, "the file is cut off");
  require(count_ * element_size_ == std::ssize(elements_), "more follows the array; save one array in a file");
}

int64_t NpyArray::offset_of(int64_t index) const {
  if (!first_axis_fastest_) return index * element_size_;
  int64_t position = 0;
  for (size_t axis = shape_.size(); axis-- > 0; index /= shape_[axis]) {
    position = position * shape_[axis] + index % shape_[axis];
  }
  return position * element_size_;
}

double NpyArray::number_at(int64_t offset) const {
  const uint64_t value = unsigned_at(elements_, offset, element_size_, order_);
  if (kind_ == 'f') return as_float(value, 8 * element_size_);
  return kind_ == 'i' ? static_cast<double>(with_sign(value, 8 * element_size_)) : static_cast<double>(value);
}

std::string NpyArray::text_at(int64_t offset) const {
  if (kind_ == 'S' || kind_ == 'U') {
    std::string characters;
    const int64_t step = kind_ == 'U' ? 4 : 1;
    for (int64_t at = offset; at < offset + element_size_; at += step) {
      const uint64_t code = unsigned_at(elements_, at, step, order_);
      if (code == 0) break;
      if (kind_ == 'S') {
        characters += static_cast<char>(code);
        continue;
      }
      std::array<utf8proc_uint8_t, 4> bytes;
      characters.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(static_cast<int32_t>(code), bytes.data()));
    }
    return characters;
  }
  const uint64_t value = unsigned_at(elements_, offset, element_size_, order_);
  if (kind_ == 'b') return value != 0 ? "True" : "False";
  if (kind_ == 'u') return std::to_string(value);
  if (kind_ == 'i') return std::to_string(with_sign(value, 8 * element_size_));
  std::array<char, 400> digits;
  const auto print = [&](auto x) {
    return std::to_chars(digits.begin(), digits.end(), x, std::chars_format::fixed).ptr;
  };
  const double number = number_at(offset);
  return {digits.data(), element_size_ == 8 ? print(number) : print(static_cast<float>(number))};
}

std::vector<float> NpyArray::numbers() const {
  require(kind_ != 'S' && kind_ != 'U', "the array holds text, not numbers");
  if (holds<float>()) return elements<float>();
  check_length();
  std::vector<float> values(count_);
  for (int64_t i = 0; i < count_; ++i) values[i] = static_cast<float>(number_at(offset_of(i)));
  return values;
}

std::vector<std::string> NpyArray::texts() const {
  check_length();
  std::vector<std::string> values(count_);
  for (int64_t i = 0; i < count_; ++i) values[i] = text_at(offset_of(i));
  return values;
}

std::string encode_npy(std::string_view elements, std::string_view type, std::span<const int64_t> shape) {
  constexpr char header_length = 118;  // With the 10 bytes before it, the elements start at a multiple of 64.
  std::string header = text("{'descr': '", type, "', 'fortran_order': False, 'shape': (");
  for (size_t axis = 0; axis < shape.size(); ++axis) header += text(axis > 0 ? ", " : "", shape[axis]);
  header += shape.size() == 1 ? ",), }" : "), }";
  require(header.size() < header_length, "encode_npy: ", shape.size(), " axes are too many");
  header.resize(header_length - 1, ' ');
  std::string bytes = text(magic, '\1', '\0', header_length, '\0', header, '\n');
  bytes += elements;
  return bytes;
}

std::string encode_npy(std::span<const float> values, int64_t rows, int64_t columns) {
  require(std::ssize(values) == rows * columns, "encode_npy: ", values.size(), " values for ", rows, " x ", columns);
  return encode_npy(bytes_of(values), "<f4", std::array{rows, columns});
}

}  // namespace dren
