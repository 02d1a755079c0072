#include <dren/data/io/bytes.h>
#include <dren/engine/half.h>
#include <dren/engine/parallel.h>
#include <dren/weights/formats.h>
#include <dren/weights/stored.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace dren::weights {
namespace {

void copy_floats(const char* source, int64_t count, const Tensor& tensor, int64_t start) {
  std::memcpy(tensor.data() + start, source, count * sizeof(float));
}

void convert_doubles(const char* source, int64_t count, const Tensor& tensor, int64_t start) {
  float* out = tensor.data() + start;
  for (int64_t i = 0; i < count; ++i) out[i] = static_cast<float>(element_at<double>(source, i));
}

void convert_halves(const char* source, int64_t count, const Tensor& tensor, int64_t start) {
  std::vector<Half> aligned(count);
  std::memcpy(aligned.data(), source, count * sizeof(Half));
  from_half(aligned, tensor.data() + start);
}

/// A bfloat16 is the upper half of a float32.
void convert_bfloats(const char* source, int64_t count, const Tensor& tensor, int64_t start) {
  float* out = tensor.data() + start;
  for (int64_t i = 0; i < count; ++i) out[i] = std::bit_cast<float>(uint32_t{element_at<uint16_t>(source, i)} << 16);
}

template <class Integer>
void convert_integers(const char* source, int64_t count, const Tensor& tensor, int64_t start) {
  int32_t* out = tensor.index_data() + start;
  for (int64_t i = 0; i < count; ++i) {
    const auto value = +element_at<Integer>(source, i);
    require(std::in_range<int32_t>(value), "it holds the integer ", value, ", which does not fit 32 bits");
    out[i] = static_cast<int32_t>(value);
  }
}

constexpr auto types = std::to_array<StoredType>({
    {"F32", "FloatStorage", 4, Element::number, copy_floats},
    {"F64", "DoubleStorage", 8, Element::number, convert_doubles},
    {"F16", "HalfStorage", 2, Element::number, convert_halves},
    {"BF16", "BFloat16Storage", 2, Element::number, convert_bfloats},
    {"I64", "LongStorage", 8, Element::index, convert_integers<int64_t>},
    {"I32", "IntStorage", 4, Element::index, convert_integers<int32_t>},
    {"I16", "ShortStorage", 2, Element::index, convert_integers<int16_t>},
    {"I8", "CharStorage", 1, Element::index, convert_integers<int8_t>},
    {"U64", "uint64", 8, Element::index, convert_integers<uint64_t>},
    {"U32", "uint32", 4, Element::index, convert_integers<uint32_t>},
    {"U16", "uint16", 2, Element::index, convert_integers<uint16_t>},
    {"U8", "ByteStorage", 1, Element::index, convert_integers<uint8_t>},
    {"BOOL", "BoolStorage", 1, Element::index, convert_integers<uint8_t>},
});

std::vector<int64_t> strides_of(const StoredTensor& stored) {
  return stored.strides.empty() ? stored.shape.strides() : stored.strides;
}

bool lies_within_storage(const StoredTensor& stored) {
  if (stored.shape.count() == 0) return true;
  const std::vector<int64_t> strides = strides_of(stored);
  if (strides.size() != stored.shape.size()) return false;
  int64_t remaining = static_cast<int64_t>(stored.bytes.size() / stored.type->size) - 1;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    int64_t reach = 0;
    if (remaining < 0 || strides[axis] < 0 || __builtin_mul_overflow(stored.shape[axis] - 1, strides[axis], &reach)) {
      return false;
    }
    remaining -= reach;
  }
  return remaining >= 0;
}

/// The trailing axes that are contiguous in the file are converted as one run, which is usually the whole tensor.
void fill(const Tensor& tensor, const StoredTensor& stored) {
  const int64_t count = tensor.count();
  if (count == 0) return;
  const Shape& shape = stored.shape;
  const std::vector<int64_t> strides = strides_of(stored);
  int outer_axes = shape.rank();
  int64_t run = 1;
  while (outer_axes > 0 && (strides[outer_axes - 1] == run || shape[outer_axes - 1] == 1)) run *= shape[--outer_axes];

  for (int64_t start = 0; start < count; start += run) {
    int64_t offset = 0, rest = start / run;
    for (int axis = outer_axes - 1; axis >= 0; --axis) {
      offset += rest % shape[axis] * strides[axis];
      rest /= shape[axis];
    }
    stored.type->convert(stored.bytes.data() + offset * stored.type->size, run, tensor, start);
  }
}

}  // namespace

const StoredType& stored_type(std::string_view name) {
  for (const StoredType& type : types) {
    if (name == type.safetensors_name || name == type.pytorch_name) return type;
  }
  throw InputError("it holds tensors of the type " + printable(name) + ", which dren does not read");
}

NamedTensors load(const StoredTensors& stored, size_t file_size) {
  // Tensors may share a storage or repeat an element, so a few bytes could describe any amount of memory.
  auto elements_allowed = static_cast<int64_t>(2 * file_size + (1 << 20));
  for (const auto& [name, tensor] : stored) {
    require_nesting(tensor.shape.rank());
    elements_allowed -= tensor.shape.count();
    require(elements_allowed >= 0, "its tensors claim far more values than the file holds");
    require(lies_within_storage(tensor), "the tensor ", printable(name), " reaches outside its storage");
  }

  NamedTensors tensors;
  std::vector<std::pair<const Tensor*, const StoredTensor*>> jobs;
  for (const auto& [name, tensor] : stored) {
    tensors[name] = Tensor::empty(tensor.shape, cpu(), tensor.type->element);
    jobs.emplace_back(&tensors[name], &tensor);
  }
  parallel_for(std::ssize(jobs), [&](int64_t i) { fill(*jobs[i].first, *jobs[i].second); });
  return tensors;
}

}  // namespace dren::weights
