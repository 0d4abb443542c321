#include <sys/mman.h>
#include <unistd.h>

#include "ergon/io.hpp"
#include "tests/fuzz/fuzz.hpp"

void ergon::test::parse(const std::string& text) {
  static const int file = memfd_create("table", 0);
  require(ftruncate(file, 0) == 0 && pwrite(file, text.data(), text.size(), 0) == std::ssize(text));
  const auto table =
      read_table(fmt::format("/proc/self/fd/{}", file),
                 {.all_columns = text.size() % 3 > 0, .time = text.size() % 3 == 2 ? "t" : ""});
  require(table.rows.size(1) == std::ssize(table.columns) &&
          table.levels.size() == table.columns.size());
}
