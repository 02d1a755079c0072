#pragma once

// Scalar autograd in double precision. A reference written with it shares no code with the engine, and yields its
// exact gradients too.

#include <cmath>
#include <numbers>
#include <vector>

namespace dren::naive {

struct Number {
  struct Entry {
    int a, b;
    double da, db;
  };
  static inline std::vector<Entry> tape;

  /// A constant. Entry 0 collects the gradients of all constants.
  Number(double value = 0) : value(value) {}
  Number(double value, const Number& a, double da, const Number& b = {}, double db = 0)
      : value(value), entry(static_cast<int>(tape.size())) {
    tape.push_back({a.entry, b.entry, da, db});
  }

  static void clear_tape() { tape.assign(1, {}); }

  /// The derivative of this number by each entry on the tape.
  std::vector<double> gradients() const {
    std::vector<double> result(tape.size());
    result[entry] = 1;
    for (int i = entry; i > 0; --i) {
      result[tape[i].a] += result[i] * tape[i].da;
      result[tape[i].b] += result[i] * tape[i].db;
    }
    return result;
  }

  double value;
  int entry = 0;
};

inline Number operator+(Number a, Number b) { return {a.value + b.value, a, 1, b, 1}; }
inline Number operator-(Number a, Number b) { return {a.value - b.value, a, 1, b, -1}; }
inline Number operator*(Number a, Number b) { return {a.value * b.value, a, b.value, b, a.value}; }
inline Number operator/(Number a, Number b) {
  return {a.value / b.value, a, 1 / b.value, b, -a.value / b.value / b.value};
}
inline void operator+=(Number& a, Number b) { a = a + b; }
inline Number exp(Number x) { return {std::exp(x.value), x, std::exp(x.value)}; }
inline Number log(Number x) { return {std::log(x.value), x, 1 / x.value}; }
inline Number erf(Number x) {
  return {std::erf(x.value), x, 2 * std::numbers::inv_sqrtpi * std::exp(-x.value * x.value)};
}
inline Number pow(Number x, double e) { return {std::pow(x.value, e), x, e * std::pow(x.value, e - 1)}; }
inline Number square(Number x) { return x * x; }
/// The first of equals.
inline Number max(Number a, Number b) { return b.value > a.value ? b : a; }

}  // namespace dren::naive
