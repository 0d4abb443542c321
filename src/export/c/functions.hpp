#pragma once

#include "export/graph/program.hpp"

namespace ergon::traced {

/// A program's methods as C functions on the runtime. All of their names start with `ergon_`, and
/// none of the text is a user's.
class Functions {
 public:
  explicit Functions(const Program& program);

  /// The constants, and then `ergon_method_<name>` for each method. That takes a pointer for each
  /// argument, then any count of items, any work array, and the result.
  [[nodiscard]] const std::string& code() const { return code_; }

  struct Work {
    std::int64_t size = 0;     ///< In doubles.
    bool is_borrowed = false;  ///< From the caller. Otherwise it is on the stack.
  };
  /// By the method's name.
  [[nodiscard]] const std::map<std::string, Work>& work() const { return work_; }

 private:
  std::string code_;
  std::map<std::string, Work> work_;
};

}  // namespace ergon::traced
