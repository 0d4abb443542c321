#include "services/state_file.hpp"

#include <arrow/record_batch.h>
#include <c10/util/hash.h>

#include <fstream>

#include "core/errors.hpp"
#include "core/limits.hpp"
#include "io/text/records.hpp"
#include "io/text/writing.hpp"
#include "rows/model.hpp"

namespace ergon {
namespace {

constexpr int kStateVersion = 1;

std::string as_line(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

}  // namespace

StateFile::StateFile(std::filesystem::path path, std::filesystem::path output, const Model& model,
                     report::Watch& watch)
    : path_(std::move(path)),
      output_(std::move(output)),
      model_(c10::sha1(model.stored().bytes).str()),
      watch_(&watch) {
  const auto text = std::filesystem::exists(path_) ? read_file(path_, kLargestModelBytes) : "";
  try {
    state_size_ = text.find('\n') + 1;
    const auto saved =
        text.empty() ? nlohmann::json() : nlohmann::json::parse(text.substr(0, state_size_));
    TORCH_CHECK(text.empty() || saved.at("state_version") == kStateVersion);
    if (!text.empty() && saved.at("model") != model_)
      throw bad_input(
          "{} is the state of another model than {}. Use that model, or move the state away to "
          "start afresh.",
          path_.string(), model.stored().source);
    watch.resume(saved, /*keeps_place=*/true);
    if (state_size_ < text.size()) unsent_ = nlohmann::json::parse(text.substr(state_size_));
  } catch (const Error&) {
    throw;
  } catch (const std::exception&) {
    throw bad_input("{} is not a state that eval wrote. Move it away to start afresh.",
                    path_.string());
  }
  if (output_.empty()) return;
  end_.emplace(output_, /*appends=*/true);
  if (size_of_output(output_)) send_again();
}

std::string StateFile::heading(const std::string& header) {
  if (std::exchange(has_header_, true)) return {};
  if (size_of_output(output_).value_or(0) == 0) return header;
  std::string first(header.size(), '\0');
  std::ifstream(output_ == "-" ? "/dev/stdout" : output_).read(first.data(), std::ssize(first));
  if (first != header)
    throw bad_input(
        "{} has other columns than this run writes, and with `state` it is added to. Give the same "
        "options, or another name.",
        output_.string());
  return {};
}

void StateFile::send(std::string_view text) {
  if (end_) end_->write(text);
  std::filesystem::resize_file(path_, state_size_);
}

void StateFile::send_again() {
  const auto unsent = std::exchange(unsent_, nullptr);
  if (unsent.is_null() || !end_) return;
  const auto text = unsent.value("text", "");
  // A file shows how much of the text it got.
  const auto size = size_of_output(output_);
  if (const auto start = unsent.value("start", nlohmann::json());
      size && start.is_number() && *size >= start) {
    send(text.substr(std::min(*size - start.get<std::size_t>(), text.size())));
    return;
  }
  // A pipe does not, but its reader gives again the rows that it had no answer to.
  const auto header = unsent.value("header", "");
  auto lines = io::split_records(text, /*is_all=*/true, io::delimiter_for(output_), 1, SIZE_MAX);
  const auto count =
      size ? unsent.value("rows", 0L) : std::min(unsent.value("rows", 0L), watch_->overlap());
  if (count > 0 && count <= std::ssize(lines))
    send(heading(header) + text.substr((lines.end() - count)->offset));
}

void StateFile::save(const arrow::RecordBatch* rows) {
  send_again();
  auto state = watch_->state();
  state.update({{"state_version", kStateVersion}, {"model", model_}});
  const auto line = as_line(state);
  std::string text;
  std::string unsent;
  if (rows != nullptr) {
    const auto delimiter = io::delimiter_for(output_);
    const auto header = io::header_text(*rows, delimiter);
    text = heading(header) + io::rows_text(*rows, delimiter);
    const auto start = size_of_output(output_);
    unsent = as_line({{"text", text},
                      {"header", header},
                      {"rows", rows->num_rows()},
                      {"start", start ? nlohmann::json(*start) : nlohmann::json()}});
  }
  write_file(path_, line + unsent);
  state_size_ = line.size();
  send(text);
}

}  // namespace ergon
