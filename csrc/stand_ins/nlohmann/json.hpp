// functorch's headers include nlohmann/json, which torch's wheels leave out. They use it only to
// serialize interpreters, which we never do, so these declarations are enough.
#pragma once

#include <string>

namespace nlohmann {

struct json {
  template <class... Values>
  explicit json(const Values&...);

  static json parse(const std::string&);
  std::string dump() const;

  template <class T>
  T get() const;
};

}  // namespace nlohmann
