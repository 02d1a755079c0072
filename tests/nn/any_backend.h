#pragma once

// Tests that the CPU's suite and the GPU's both run. The file that includes this instantiates AnyBackend.

#include <dren/nn/layers.h>
#include <dren/nn/losses.h>
#include <dren/nn/optimisers.h>

#include "support/errors.h"

#include <cmath>

namespace dren::testing {

class AnyBackend : public ::testing::TestWithParam<Backend* (*)()> {
 protected:
  Tensor numbers(const std::vector<float>& values, const Shape& shape) { return Tensor::from(values, shape, backend); }
  Tensor indices(const std::vector<int32_t>& values) {
    return Tensor::from_indices(values, {std::ssize(values)}, backend);
  }

  Backend& backend = *GetParam()();
};

using ::testing::Each, ::testing::ElementsAre, ::testing::IsNan, ::testing::Not;

TEST_P(AnyBackend, RefusesLabelsOutOfRange) {
  const Tensor logits = Tensor::zeros({3, 3}, backend);
  EXPECT_REFUSED(cross_entropy(logits, indices({1, 3, 4})).item(), "cross_entropy: 3 is out of range; expected 0 to 2");
  EXPECT_REFUSED(accuracy(logits, indices({0, 1, -2})).item(), "accuracy: -2 is out of range");
  EXPECT_REFUSED(Embedding(Scope::random(0, backend), 4, 2)(indices({4})).values(), "Embedding: 4 is out of range");
  EXPECT_FLOAT_EQ(cross_entropy(logits, indices({0, 2, unlabelled})).item(), std::log(3.0F));
}

TEST_P(AnyBackend, RefusesABadLabelInAReplayedStep) {
  const Tensor logits = Tensor::zeros({40, 3}, backend);
  std::vector<int32_t> values(40);
  const Tensor labels = indices(values);
  const auto step = backend.replayable([&] { cross_entropy(logits, labels); });
  for (int i = 0; i < 3; ++i) step();
  values.back() = 3;
  labels.assign(indices(values));
  EXPECT_REFUSED((step(), logits.values()), "cross_entropy: 3");
}

TEST_P(AnyBackend, KeepsNanInMaxima) {
  for (const int64_t count : {2, 9, 37}) {
    for (int64_t position = 0; position < count; ++position) {
      std::vector<float> values(count, 1);
      values[position] = NAN;
      const Tensor x = numbers(values, {count});
      EXPECT_THAT(max(x, 0).item(), IsNan());
      EXPECT_THAT(max(broadcast_to(reshape(x, {count, 1}), {count, 3}), 0).values(), Each(IsNan()));
      EXPECT_THAT(softmax(x).values(), Each(IsNan()));
    }
  }
  for (int position = 0; position < 9; ++position) {
    std::vector<float> values = {1, 2, 3, 4, 9, 5, 6, 7, 8};
    values[position] = NAN;
    const Tensor image = numbers(values, {1, 3, 3, 1}).as_parameter();
    const Tensor pooled = max_pool(image, {3});
    EXPECT_THAT(pooled.item(), IsNan());
    pooled.backward();
    EXPECT_EQ(image.grad().values()[position], 1);
  }
}

TEST_P(AnyBackend, GivesEachParameterAGradientOfItsOwn) {
  const Tensor a = Tensor::zeros({2}, backend).as_parameter();
  const Tensor b = Tensor::zeros({1, 2}, backend).as_parameter();
  const Tensor c = Tensor::zeros({2}, backend).as_parameter();
  sum(a + reshape(b, {2}) + c).backward();
  for (const Tensor& parameter : {a, b, c}) parameter.grad().assign(parameter.grad() * 0.5);
  for (const Tensor& parameter : {a, b, c}) EXPECT_THAT(parameter.grad().values(), Each(0.5F));
}

TEST_P(AnyBackend, AdamMovesALateParameterByItsRate) {
  const Tensor early = Tensor::zeros({}, backend).as_parameter();
  const Tensor late = Tensor::zeros({}, backend).as_parameter();
  Adam adam({{"early", early}, {"late", late}}, 0.1F);
  for (int step = 0; step < 20; ++step) {
    (step < 19 ? 3 * early : 3 * early + 3 * late).backward();
    adam.step();
  }
  EXPECT_NEAR(early.item(), -2, 1e-4);
  EXPECT_NEAR(late.item(), -0.1, 1e-5);
}

TEST_P(AnyBackend, ClipsTheJointLengthOfGradients) {
  const Tensor a = Tensor::zeros({}, backend).as_parameter();
  const Tensor b = Tensor::zeros({}, backend).as_parameter();
  Sgd sgd({{"a", a}, {"b", b}}, 1);
  sgd.clip_gradients_to(5);
  for (const float factor : {10.0F, 0.5F}) {
    (factor * (3 * a + 4 * b)).backward();
    sgd.step();
  }
  EXPECT_FLOAT_EQ(a.item(), -3 - 1.5);
  EXPECT_FLOAT_EQ(b.item(), -4 - 2);
}

TEST_P(AnyBackend, CountsTiesAndNanAgainstAccuracy) {
  const Tensor logits = numbers({1, 1, 1, 1, 0, 2, NAN, 1, 5, 0}, {5, 2});
  EXPECT_EQ(accuracy(logits, indices({0, 1, 1, 1, unlabelled})).item(), 0.5);
}

TEST_P(AnyBackend, DropsAnewInEachReplayedStep) {
  const Dropout drop(Scope::random(3, backend), 0.25F);
  const Dropout twin(Scope::random(3), 0.25F);
  const Tensor ones = Tensor::full({2000}, 1, backend);
  const Tensor kept = ones.clone();
  const auto step = backend.replayable([&] { kept.assign(drop(ones)); });
  for (int i = 0; i < 4; ++i) {
    const std::vector<float> before = kept.values();
    step();
    EXPECT_NE(kept.values(), before);
    EXPECT_EQ(kept.values(), twin(ones.to(cpu())).values());
    EXPECT_NEAR(mean(equal(kept, 0)).item(), 0.25, 0.04);  // Four standard errors.
  }
  drop.set_training(false);
  EXPECT_THAT(drop(ones).values(), Each(1));
}

TEST_P(AnyBackend, GivesNoNanForLargeFiniteInputs) {
  const Tensor ones = Tensor::full({6}, 1, backend);
  const std::map<std::string, Sequential::Layer> operations = {
      {"sigmoid", sigmoid},
      {"tanh", [](const Tensor& x) { return tanh(x); }},
      {"gelu", gelu},
      {"softmax", softmax},
      {"log_softmax", log_softmax},
      {"layer_norm", [&](const Tensor& x) { return layer_norm(x, ones, ones); }},
      {"where", [](const Tensor& x) { return where(greater(x, 0), x, 0); }},
      {"dropout", [&](const Tensor& x) { return dropout(x, 0.5F, DeviceRandom(0, backend)); }},
      {"mean_squared_error", [](const Tensor& x) { return mean_squared_error(x, x.detach() / 2); }},
      {"attention", [](const Tensor& x) { return attention(x, x, x); }},
      {"self_attention", [](const Tensor& x) { return self_attention(x, 2); }}};
  for (const auto& [name, operation] : operations) {
    for (const float size : {100.0F, 1e4F, 1e10F, 1e18F, 1e30F, 3e38F}) {
      if (name.ends_with("attention") && size > 1e18F) continue;  // The dot products themselves overflow.
      const Tensor rows = numbers({1, -1, 0.5F, 0, -0.7F, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1}, {1, 3, 6});
      const Tensor x = (rows * size).as_parameter();
      const Tensor y = operation(x);
      sum(y).backward();
      EXPECT_THAT(y.values(), Each(Not(IsNan()))) << name << " at " << size;
      EXPECT_THAT(x.grad().values(), Each(Not(IsNan()))) << name << " at " << size;
    }
  }
  EXPECT_THAT(layer_norm(Tensor::full({6}, 1e7F / 3, backend), ones, ones).values(), Each(1));
  EXPECT_THAT(softmax(numbers({INFINITY, 0, -INFINITY}, {3})).values(), ElementsAre(1, 0, 0));
}

}  // namespace dren::testing
