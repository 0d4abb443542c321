#include "core/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <random>
#include <regex>
#include <system_error>

#include "core/descriptors.hpp"
#include "core/errors.hpp"

namespace ergon {
namespace fs = std::filesystem;

namespace {

std::string last_error() { return std::generic_category().message(errno); }

/// A copy shares its place in the file with the original.
int reopen(const NamedDescriptor& descriptor, const fs::path& path) {
  if (!descriptor.is_own) return ::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  const bool is_read_only = (::fcntl(descriptor.number, F_GETFL) & O_ACCMODE) == O_RDONLY;
  return ::fcntl(is_read_only ? -1 : descriptor.number, F_DUPFD_CLOEXEC, 0);
}

}  // namespace

std::optional<NamedDescriptor> descriptor_of(fs::path path) {
  if (path == "-") return NamedDescriptor{.number = STDOUT_FILENO};
  static const std::regex pattern(R"((/proc/\d+)(/task/\d+)?/fd/(\d{1,9}))");
  constexpr int kMostLinks = 40;
  std::error_code failure;
  // The last link is not followed: it leads to the file that the descriptor has open.
  for (int links = 0; links < kMostLinks && !failure; ++links) {
    const auto folder = fs::canonical(fs::absolute(path, failure).parent_path(), failure);
    const auto name = (folder / path.filename()).string();
    if (std::smatch match; name.starts_with("/proc/") && std::regex_match(name, match, pattern))
      return NamedDescriptor{.number = std::stoi(match[3]),
                             .is_own = fs::canonical("/proc/self", failure) == match[1].str()};
    if (!failure) path = folder / fs::read_symlink(name, failure);
  }
  return std::nullopt;
}

AtomicFile::AtomicFile(const fs::path& target, bool appends) : name_(target) {
  std::error_code ignored;
  const auto status = fs::status(target, ignored);
  if (target.filename().empty() || fs::is_directory(status)) {
    throw bad_input("cannot write \"{}\": that is not a file's name. Give one.", target.string());
  }
  if (const auto named = descriptor_of(target)) {
    descriptor_ = reopen(*named, target);
  } else if (fs::is_other(status)) {
    descriptor_ = ::open(target.c_str(), O_WRONLY | O_CLOEXEC);
  } else if (appends) {
    descriptor_ = ::open(target.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  } else if (!fs::exists(status) || ::access(target.c_str(), W_OK) == 0) {
    target_ = fs::exists(status) ? fs::canonical(target) : target;
    temporary_ = fmt::format("{}.{:08x}.tmp", target_.string(), std::random_device()());
    descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  }
  if (descriptor_ < 0) {
    throw bad_input("cannot write {}: {}. Choose a place that exists and that you may write to.",
                    target.string(), last_error());
  }
  if (!temporary_.empty() && fs::is_regular_file(status))
    fs::permissions(temporary_, status.permissions(), ignored);
}

AtomicFile::~AtomicFile() {
  ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void AtomicFile::overwrite_start(std::string_view bytes) {
  if (::pwrite(descriptor_, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) fail();
}

void AtomicFile::commit() {
  if (temporary_.empty()) return;
  if (::fsync(descriptor_) != 0 || ::rename(temporary_.c_str(), target_.c_str()) != 0) fail();
  temporary_.clear();
}

void AtomicFile::fail() const {
  throw bad_input(
      "cannot write {}: {}. Any earlier file is unchanged; free some space or choose "
      "another place.",
      name_.string(), last_error());
}

std::optional<std::uintmax_t> size_of_output(const fs::path& path) {
  std::error_code failure;
  const auto size = fs::file_size(path == "-" ? "/dev/stdout" : path, failure);
  return failure ? std::nullopt : std::optional(size);
}

bool is_standard_output(const fs::path& path) {
  const auto named = descriptor_of(path);
  return named && named->is_own && named->number == STDOUT_FILENO;
}

void write_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

void require_writable(const fs::path& path) {
  std::error_code ignored;
  // Opening and closing a pipe would end its reader's input.
  if (!fs::is_fifo(path, ignored)) const AtomicFile trial(path);
}

void require_readable(const fs::path& path) {
  if (::access(path.c_str(), R_OK) != 0) {
    throw bad_input("cannot read {}: {}. Check the path.", path.string(), last_error());
  }
  if (fs::is_directory(path)) throw bad_input("{} is a folder. Give a file.", path.string());
}

std::string read_file(const fs::path& path, std::uintmax_t limit) {
  require_readable(path);
  if (!fs::is_regular_file(path)) throw bad_input("{} is not a regular file.", path.string());
  const auto size = fs::file_size(path);
  if (size > limit) {
    throw bad_input("{} has {} bytes, and the limit is {}.", path.string(), size, limit);
  }
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    throw bad_input("cannot read {}: {}.", path.string(), last_error());
  }
  return bytes;
}

}  // namespace ergon
