#include <dren/engine/ops.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/features.h>

namespace dren {
namespace {

using RecordOf = std::function<const std::vector<Half>&(int64_t position)>;

/// Widens one part of `count` records, which starts at `offset` and has the shape `part`, into one tensor.
Tensor widen(int64_t count, const RecordOf& record, int64_t offset, Shape part, const Tensor& room = {}) {
  const int64_t width = part.count();
  part.insert(part.begin(), count);
  const Tensor values = room.defined() && room.shape() == part ? room : Tensor::empty(part);
  parallel_chunks(count, ceil_div(1 << 16, width), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      from_half(std::span(record(i)).subspan(offset, width), values.data() + i * width);
  });
  return values;
}

Features unpack(int64_t count, const RecordOf& record, const FeatureShape& shape, const Features& room = {}) {
  return {widen(count, record, 0, {shape.averages}, room.averages),
          shape.map.empty() ? Tensor() : widen(count, record, shape.averages, shape.map, room.map)};
}

RecordOf among(const FeatureSet::View& view, std::span<const int32_t> rows) {
  return [&view, rows](int64_t i) -> const auto& { return view[rows[i]]; };
}

}  // namespace

Features Features::to(Backend& backend) const {
  return {averages.defined() ? averages.to(backend) : Tensor(), map.defined() ? map.to(backend) : Tensor()};
}

Tensor last_block(const Tensor& averages, const FeatureShape& shape) {
  if (shape.last_block == shape.averages) return averages;
  return slice(averages, 1, shape.averages - shape.last_block, shape.averages);
}

FeatureSet::FeatureSet(const Tensor& table)
    : shape_{.averages = table.size(1), .last_block = table.size(1), .table = true}, table_(table.to(cpu())) {}

FeatureSet::FeatureSet(FeatureShape shape, std::vector<View> views, FreshViews fresh)
    : shape_(std::move(shape)),
      views_(std::make_shared<std::vector<View>>(std::move(views))),
      fresh_(std::move(fresh)) {}

int64_t FeatureSet::size() const { return shape_.table ? table_.size(0) : std::ssize(views_->front()); }

FeatureSet FeatureSet::without_maps() const {
  FeatureSet fewer = *this;
  fewer.shape_.map = {};
  return fewer;
}

Features FeatureSet::test_view(std::span<const int32_t> rows) const {
  if (shape_.table) return {averages(rows)};
  return unpack(std::ssize(rows), among(views_->front(), rows), shape_);
}

Features FeatureSet::training_view(std::span<const int32_t> rows, int64_t epoch, const Features& room) const {
  if (shape_.table) return test_view(rows);
  if (fresh_) {
    const View view = fresh_(rows, epoch);
    return unpack(std::ssize(rows), [&](int64_t i) -> const auto& { return view[i]; }, shape_, room);
  }
  return unpack(std::ssize(rows), among((*views_)[epoch % views_->size()], rows), shape_, room);
}

Tensor FeatureSet::averages(std::span<const int32_t> rows) const {
  if (shape_.table) return rows_of(table_, rows);
  return widen(std::ssize(rows), among(views_->front(), rows), 0, {shape_.averages});
}

Tensor FeatureSet::averages(std::span<const int32_t> rows, std::span<const int32_t> views) const {
  if (shape_.table) return averages(rows);
  const auto record = [&](int64_t i) -> const auto& { return (*views_)[views[i]][rows[i]]; };
  return widen(std::ssize(rows), record, 0, {shape_.averages});
}

Tensor FeatureSet::last_block(std::span<const int32_t> rows) const {
  if (shape_.table) return averages(rows);
  return widen(std::ssize(rows), among(views_->front(), rows), shape_.averages - shape_.last_block,
               {shape_.last_block});
}

}  // namespace dren
