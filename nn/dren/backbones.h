#pragma once

// The trunks that --backbone can name.

#include <dren/nn/dren/settings.h>
#include <dren/nn/trunk.h>

#include <filesystem>

namespace dren {

struct Backbone {
  std::string name;
  std::string default_weights;  ///< A Hugging Face model, a file, or "random".
  /// `saved` holds the scope's tensors, whose shapes tell variants apart. It is empty if the scope is random.
  std::function<std::shared_ptr<const Trunk>(const Scope& scope, const NamedTensors& saved)> build;
  /// A weight file's tensors, under the names and in the layouts that `build` takes.
  std::function<NamedTensors(const std::filesystem::path& file)> read;

  /// Throws InputError if a tensor is missing or has the wrong shape.
  std::shared_ptr<const Trunk> from(const NamedTensors& state, Backend& backend = cpu()) const {
    return build(Scope::saved(state, backend), state);
  }
};

/// The first is the default. A program may add trunks of its own, before it parses settings or loads a model.
std::vector<Backbone>& backbones();

/// Throws InputError if there is none.
const Backbone& backbone_named(const std::string& name);

/// The file, Hugging Face model or "random" that `settings` ask for.
std::string weights_source(const Settings& settings);

/// The trunk of a feature table. It returns its input, with the columns brought to one unit.
class TableTrunk : public Trunk {
 public:
  static constexpr const char* scales_name = "column_scales";

  TableTrunk(const Scope& scope, int64_t columns);

  /// Gives each column a deviation of 1, unless `rows` of `table` look like an embedding, whose columns share a unit.
  void fit(const Tensor& table, Rows rows) const;

  Features features(const Tensor& rows, const FeatureRequest& request) const override;
  FeatureShape feature_shape(int64_t size, const FeatureRequest& request) const override;

 private:
  Tensor scales_;
};

}  // namespace dren
