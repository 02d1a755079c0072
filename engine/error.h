#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace dren {

/// Any failure in dren.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A bad file, option or shape. The message begins with its name and goes on to the cause.
struct InputError : Error {
  using Error::Error;
};

/// A back end has too little memory for an allocation. The caller may try again with a smaller batch.
struct OutOfMemory : Error {
  using Error::Error;
};

/// Joins anything printable into one string.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

/// Throws an InputError made of `message` unless `condition` holds.
template <class... Parts>
void require(bool condition, const Parts&... message) {
  if (!condition) throw InputError(text(message...));
}

}  // namespace dren
