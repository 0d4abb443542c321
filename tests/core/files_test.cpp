#include "core/files.hpp"

#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

namespace fs = std::filesystem;

TEST(AtomicFile, LeavesTheTargetAloneUntilCommitted) {
  const Scratch folder;
  folder.write("a", "old");
  AtomicFile(folder / "a").write("new");
  EXPECT_EQ(folder.read("a"), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST(AtomicFile, KeepsLinksAndPermissions) {
  const Scratch folder;
  const auto owner_only = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(folder.write("a", "old"), owner_only);
  fs::create_symlink("a", folder / "link");
  write_file(folder / "link", "new");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(folder.read("a"), "new");
  EXPECT_EQ(fs::status(folder / "a").permissions(), owner_only);
}

TEST(AtomicFile, NamesTheCause) {
  const Scratch folder;
  EXPECT_THAT(refusal([&] { require_writable(folder / "absent/a"); }), HasSubstr("No such file"));
  EXPECT_THAT(refusal([&] { require_writable(folder.path()); }), HasSubstr("not a file's name"));
  EXPECT_THAT(refusal([] { write_file("/dev/full", "a"); }), HasSubstr("No space left"));
}

}  // namespace
}  // namespace ergon::test
