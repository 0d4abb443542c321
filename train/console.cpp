#include "train/console.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <indicators/progress_bar.hpp>
#include <iostream>

#include "train/arguments.hpp"
#include "train/launcher.hpp"

namespace ergon::cli {
namespace {

using namespace std::chrono_literals;

std::atomic<bool> stop_requested = false;

}  // namespace

Console::Console(bool quiet) : quiet_(quiet) {
  if (quiet || isatty(STDERR_FILENO) == 0) return;
  namespace option = indicators::option;
  bar_ = std::make_unique<indicators::ProgressBar>(option::BarWidth{24}, option::Stream{std::cerr});
}

Console::~Console() { clear_bar(); }

void Console::clear_bar() {
  if (std::exchange(bar_is_drawn_, false)) std::cerr << "\r\033[K";
}

void Console::notice(const Notices& all) {
  for (const auto& one : all) notice(one.code, one);
}

void Console::notice(std::string_view code, std::string_view text) {
  const auto line = as_flags(text);
  if (notices_.size() < kMostNotices) notices_.emplace_back(code, line);
  if (quiet_ || !is_first_rank()) return;
  clear_bar();
  std::cerr << "note: " << printable(line) << '\n';
}

bool Console::show(const Progress& progress) {
  if (!progress.notice.empty()) notice(progress.notice_code, progress.notice);
  const auto now = std::chrono::steady_clock::now();
  if (!quiet_ && is_first_rank() && !progress.stage.empty() &&
      (progress.stage != stage_ || now - last_shown_ > (bar_ ? 100ms : 2s))) {
    stage_ = progress.stage;
    last_shown_ = now;
    std::string text = stage_;
    if (progress.done > 0) text += fmt::format(" {}", progress.done);
    if (progress.done > 0 && progress.total > 0) text += fmt::format("/{}", progress.total);
    if (progress.validation_log_likelihood) {
      text += fmt::format(", validation {:.4f}", *progress.validation_log_likelihood);
    }
    if (progress.objective) text += fmt::format(", objective {:.4f}", *progress.objective);
    if (bar_) {
      bar_->set_option(indicators::option::PostfixText{text});
      // A full bar would end its line.
      bar_->set_progress(progress.total > 0
                             ? std::min<std::int64_t>(99, 100 * progress.done / progress.total)
                             : 0);
      bar_is_drawn_ = true;
    } else {
      std::cerr << text << '\n';
    }
  }
  return !interrupted();
}

void Console::catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int) { stop_requested = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  // nohup has it ignored, so that the run outlasts its terminal.
  if (struct sigaction before{};
      sigaction(SIGHUP, nullptr, &before) == 0 && before.sa_handler != SIG_IGN)
    sigaction(SIGHUP, &action, nullptr);
}

bool Console::interrupted() { return stop_requested; }

std::string printable(std::string_view text) {
  std::string safe(text);
  std::ranges::replace_if(
      safe, [](unsigned char c) { return (c < ' ' && c != '\n') || c == 127; }, '?');
  return safe;
}

}  // namespace ergon::cli
