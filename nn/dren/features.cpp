#include <dren/data/hash.h>
#include <dren/data/io/files.h>
#include <dren/engine/ops.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/features.h>

namespace dren {

Tensor embedding_of(const Tensor& pooled, const FeatureShape& shape) {
  return shape.embedding == shape.pooled ? pooled : slice(pooled, 1, shape.pooled - shape.embedding, shape.pooled);
}

FeatureSet::FeatureSet(const Tensor& table)
    : shape_{.pooled = table.size(1), .embedding = table.size(1)}, table_(table.to(cpu())) {}

FeatureSet::FeatureSet(FeatureShape shape, std::vector<uint64_t> contents, Matrix test_view,
                       std::vector<Matrix> random_views, std::shared_ptr<const ImageSource> source)
    : shape_(std::move(shape)),
      contents_(std::make_shared<std::vector<uint64_t>>(std::move(contents))),
      source_(std::move(source)) {
  random_views.insert(random_views.begin(), std::move(test_view));
  views_ = std::make_shared<std::vector<Matrix>>(std::move(random_views));
}

int64_t FeatureSet::size() const { return views_ ? std::ssize(views_->front()) / shape_.values() : table_.size(0); }

FeatureSet FeatureSet::through(std::shared_ptr<const Trunk> trunk) const {
  FeatureSet result = *this;
  result.table_trunk_ = std::move(trunk);
  return result;
}

Tensor FeatureSet::widened(Rows rows, int64_t view, int64_t first_column, Shape part) const {
  const int64_t width = part.count();
  const int64_t stride = shape_.values();
  part.insert(part.begin(), std::ssize(rows));
  const Tensor values = Tensor::empty(part);
  const std::span<const Half> matrix = (*views_)[view];
  parallel_chunks(std::ssize(rows), ceil_div(1 << 16, width), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      from_half(matrix.subspan(rows[i] * stride + first_column, width), values.data() + i * width);
    }
  });
  return values;
}

FeatureSet FeatureSet::held_on(Backend& backend) const {
  const size_t bytes = views() * size() * shape_.values() * sizeof(float);
  // On the way up, they pass through the host's memory as floats.
  if (&backend == &cpu() || !views_ || 2 * bytes > std::min(backend.free_memory(), cpu().free_memory())) return *this;
  FeatureSet result = *this;
  for (int64_t view = 0; view < views(); ++view) result.held_.push_back(read(first_rows(size()), view).to(backend));
  return result;
}

Features FeatureSet::read(Rows rows, int64_t view) const {
  if (!held_.empty()) return {pooled(rows, view), shape_.map.empty() ? Tensor() : rows_of(held_[view].map, rows)};
  return {pooled(rows, view), shape_.map.empty() ? Tensor() : widened(rows, view, 0, shape_.map)};
}

Tensor FeatureSet::pooled(Rows rows, int64_t view) const {
  if (!held_.empty()) return rows_of(held_[view].pooled, rows);
  if (views_) return widened(rows, view, shape_.map_values(), {shape_.pooled});
  if (!table_trunk_) return rows_of(table_, rows);
  // A few rows at a time, so that many are not held twice.
  const Tensor values = Tensor::empty({std::ssize(rows), shape_.pooled});
  float* next = values.data();
  for_each_batch(rows, ceil_div(1 << 16, shape_.pooled), [&](Rows batch) {
    const Tensor some = table_trunk_->features(rows_of(table_, batch), {}).pooled;
    next = std::copy_n(some.data(), some.count(), next);
  });
  return values;
}

Tensor FeatureSet::embeddings(Rows rows) const {
  return views_ ? widened(rows, 0, shape_.values() - shape_.embedding, {shape_.embedding}) : pooled(rows);
}

uint64_t FeatureSet::content(int32_t row) const {
  return views_ ? (*contents_)[row]
                : content_hash(bytes_of(std::span(table_.data() + row * shape_.pooled, shape_.pooled)));
}

}  // namespace dren
