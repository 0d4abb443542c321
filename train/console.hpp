#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "training/progress_reporter.hpp"

namespace indicators {
class ProgressBar;
}

namespace ergon::cli {

/// Progress and notices, on standard error: a bar on a terminal, and plain lines elsewhere.
class Console {
 public:
  explicit Console(bool quiet);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console();

  void notice(std::string_view code, std::string_view text);
  void notice(const Notices& all);

  /// All so far, shown or not.
  [[nodiscard]] const Notices& notices() const { return notices_; }

  /// Returns false once the user has asked to stop. A total of 0 means that it is not known.
  bool show(const Progress& progress);

  [[nodiscard]] ProgressCallback callback() { return std::bind_front(&Console::show, this); }
  [[nodiscard]] ProgressReporter reporter() { return {callback(), nullptr}; }

  /// From now on, Ctrl-C and SIGTERM ask the work to stop. A second one ends the program.
  static void catch_interrupts();
  static bool interrupted();

 private:
  void clear_bar();

  bool quiet_;
  std::unique_ptr<indicators::ProgressBar> bar_;
  bool bar_is_drawn_ = false;
  Notices notices_;
  std::string stage_;
  std::chrono::steady_clock::time_point last_shown_;
};

/// `text` without the control characters that would steer a terminal.
std::string printable(std::string_view text);

}  // namespace ergon::cli
