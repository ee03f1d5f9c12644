// Calls that must fail: on every rank, with the cause, and changing nothing.
#include <shardwise/tree.hpp>

#include "io/folder.hpp"

using testing::counting;
using testing::Folder;
using testing::Names;
using testing::table;
using testing::whole;
using testing::world;

TEST_CASE("a refused write leaves the transaction as it was") {
  const Folder folder;
  const bool in_place = GENERATE(false, true);
  sw::save(world(), folder / "x.h5", "x", table(3, 2));
  sw::File file = sw::File::update(world(), folder / "x.h5", {.in_place = in_place});
  file.append("t", table(2, 2));
  const sw::Array y = table(2, 2);

  CHECK_ERROR(sw::FileError, "File::write: '/x' in", file.write("x", y));
  CHECK_ERROR(sw::FileError, "ask to overwrite", file.write_per_rank("x", y));
  CHECK_ERROR(sw::FileError, "is not a group", file.write("x/y", y));
  CHECK_ERROR(sw::ArgumentError, "needs a name", file.write("/", y));
  CHECK_ERROR(sw::ArgumentError, "NUL", file.write(std::string("a\0b", 3), y));
  CHECK_ERROR(sw::ArgumentError, "write_per_rank", file.write("g/y", y.local()));
  CHECK_ERROR(sw::ArgumentError, "File::write", file.write("g/y", sw::Array()));
  CHECK_ERROR(sw::ArgumentError, "gzip is 10", file.write("g/y", y, {.gzip = 10}));
  CHECK_ERROR(sw::ArgumentError, "chunks is (2,)", file.write("g/y", y, {.chunks = sw::Shape{2}}));
  CHECK_ERROR(sw::ArgumentError, "at least 1", file.write("g/y", y, {.chunks = sw::Shape{0, 1}}));
  CHECK_ERROR(sw::ArgumentError, "4 GiB", file.append("g/y", y, {.chunks = sw::Shape{1 << 28, 2}}));
  CHECK_ERROR(sw::FileError, "fixed length", file.append("x", y));
  CHECK_ERROR(sw::FileError, "fixed length", file.append("t", y, {.axis = 1}));
  CHECK_ERROR(sw::ArgumentError, "only axis 0 may differ", file.append("t", table(2, 3)));
  CHECK_ERROR(sw::ArgumentError, "astype", file.append("t", y.astype(sw::float32)));
  CHECK_ERROR(sw::ArgumentError, "0-d", file.append("s", sw::zeros({})));
  CHECK_ERROR(sw::ArgumentError, "cannot be cut to 3", file.truncate("t", 3));
  CHECK_ERROR(sw::FileError, "only a chunked dataset", file.truncate("x", 1));
  CHECK_ERROR(sw::FileError, "holds 't', 'x'", file.remove("z"));
  CHECK_ERROR(sw::FileError, "no '/z'", file.set_attribute("z", "k", "v"));
  CHECK_ERROR(sw::ArgumentError, "split", file.set_attribute("x", "k", y));
  CHECK_ERROR(sw::ArgumentError, "key", file.set_attribute("x", "", "v"));
  const sw::Communicator other = world().split(0, 0);
  CHECK_ERROR(sw::ArgumentError, "another communicator",
              file.write("y", sw::zeros({4}, {.split = sw::Split(other)})));

  file.commit();
  CHECK(file.list() == Names{"t", "x"});
  CHECK(whole(file.read("x")) == counting(6));
  CHECK(whole(file.read("t")) == counting(4));
  CHECK(folder.names() == Names{"x.h5"});
}

TEST_CASE("overwrite replaces a group only with another of its kind") {
  const Folder folder;
  const sw::Array x = table(2, 2);
  const sw::Tree tree{{"w", x}};
  const sw::WriteOptions replace{.overwrite = true};
  sw::File file = sw::File::create(world(), folder / "x.h5");
  file.write("g/0", x);
  file.write("g/kept", x);
  for (int round = 0; round < 2; ++round) {
    file.write_per_rank("ranks", x, replace);
    sw::write_tree(file, "tree", tree, replace);
  }
  for (const char* name : {"g", "ranks", "tree"}) {
    CHECK_ERROR(sw::FileError, "remove()", file.write(name, x, replace));
    CHECK_ERROR(sw::FileError, "remove()", file.declare(name, {2}, sw::int8, replace));
  }
  CHECK_ERROR(sw::FileError, "remove()", file.write_per_rank("g", x, replace));
  CHECK_ERROR(sw::FileError, "remove()", sw::write_tree(file, "g", tree, replace));
  CHECK_ERROR(sw::FileError, "remove()", sw::write_tree(file, "/", tree, replace));
  CHECK(file.list("g") == Names{"0", "kept"});
  file.remove("g");
  file.write("g", x);
  file.commit();
}

TEST_CASE("a name that promises another format is refused") {
  const Folder folder;
  CHECK_ERROR(sw::ArgumentError, ".png", sw::File::create(world(), folder / "x.png"));
  CHECK_ERROR(sw::ArgumentError, ".csv", sw::File::update(world(), folder / "x.csv"));
  CHECK_ERROR(sw::ArgumentError, ".npz", sw::save(world(), folder / "x.npz", "x", table(2, 2)));
  CHECK(folder.names().empty());
}

TEST_CASE("a bad read says why") {
  const Folder folder;
  const auto path = folder / "x.h5";
  CHECK_ERROR(sw::FileError, "load: cannot open", sw::load(world(), path, "x"));
  sw::File writer = sw::File::create(world(), path);
  writer.append("x", table(3, 2));
  writer.commit();
  sw::File file = sw::File::open(world(), path);
  CHECK_ERROR(sw::FileError, "holds 'x'", file.read("y"));
  CHECK_ERROR(sw::ArgumentError, "axis", file.read("x", {.axis = 2}));
  CHECK_ERROR(sw::ArgumentError, "File::read", file.read("x", {.selection = sw::Selection{3}}));
  CHECK_ERROR(sw::ArgumentError, "partition",
              file.read("x", {.partition = sw::Partition::balanced(4, world().size())}));
  CHECK_ERROR(sw::FileError, "File::update", file.remove("x"));
  CHECK_ERROR(sw::ArgumentError, "slab_bytes",
              sw::File::open(world(), path, {.slab_bytes = 1UL << 31}));
  CHECK_ERROR(sw::ArgumentError, "hint", sw::File::open(world(), path, {.hints = {{"key", ""}}}));
  CHECK_ERROR(sw::ArgumentError, "above 0",
              sw::File::open(world(), path, {.hints = {{"cb_nodes", "0"}}}));
  CHECK_ERROR(sw::ArgumentError, "empty", sw::File::open(world(), ""));
  file.discard();
  CHECK_ERROR(sw::ArgumentError, "discarded", file.list());

  writer.declare("vast", {1LL << 40, 1 << 10}, sw::float64, {.gzip = 1});
  CHECK_ERROR(sw::MemoryError, "File::read", writer.read("vast"));
  writer.discard();
}

TEST_CASE("blocks that overlap or leave a gap are refused") {
  const Folder folder;
  const int rank = world().rank();
  const int size = world().size();
  sw::File file = sw::File::create(world(), folder / "x.h5");
  sw::Array piece = sw::zeros({2, 3});
  CHECK_ERROR(sw::ArgumentError, "none holds index (0, 3)",
              file.write_block("u", piece, {{2 * size, 4}, {2 * rank, 0}}));
  CHECK_ERROR(sw::ArgumentError, "does not lie within",
              file.write_block("u", piece, {{2 * size, 3}, {2 * rank + 1, 0}}));
  if (size > 1) {
    // As many elements as the grid has, so that counting them is not enough.
    CHECK_ERROR(sw::ArgumentError, "ranks 0 and 1 overlap from index (1, 0)",
                file.write_block("u", piece,
                                 {{2 * size, 3}, {rank == 0 ? 1 : 2 * rank - 2 * (rank == 1), 0}}));
  }
  file.write_block("u", piece, {{2 * size, 3}, {2 * rank, 0}});
  CHECK_ERROR(sw::ArgumentError, "but global_shape is",
              file.read_block("u", piece, {{99, 3}, {0, 0}}));
  file.commit();
}

TEST_CASE("a dataset that is partly filled never commits") {
  const Folder folder;
  for (const std::string_view name : {"x", ""}) {
    const auto path = folder / (name.empty() ? "x.npy" : "x.h5");
    sw::File file = sw::File::create(world(), path);
    CHECK_ERROR(sw::ArgumentError, "declare()", file.write_region(name, table(2, 3), {0, 0}));
    file.declare(name, {5, 3}, sw::float64);
    if (!name.empty()) CHECK_ERROR(sw::FileError, "until its regions", file.truncate(name, 2));
    file.write_region(name, table(2, 3, 1, 9), {3, 0});
    file.write_region(name, table(2, 3), {0, 0});
    CHECK_ERROR(sw::ArgumentError, "(3, 0) of", file.write_region(name, table(2, 3), {2, 0}));
    CHECK_ERROR(sw::ArgumentError, "astype", file.write_region(name, sw::arange(3), {2, 0}));
    CHECK_ERROR(sw::ArgumentError, "first gap is at (2, 0)", file.commit());
    CHECK_ERROR(sw::FileError, "No such file", sw::load(world(), path, name));
    file.write_region(name, table(1, 3, 0, 6), {2, 0});
    file.commit();
    CHECK(whole(sw::load(world(), path, name)) == counting(15));
  }
}

TEST_CASE("a .npy file holds one plain array") {
  const Folder folder;
  const auto path = folder / "x.npy";
  const sw::Array x = table(2, 2);
  CHECK_ERROR(sw::ArgumentError, "has no name", sw::save(world(), path, "x", x));
  CHECK_ERROR(sw::ArgumentError, "compression", sw::save(world(), path, "", x, {.gzip = 1}));
  CHECK_ERROR(sw::ArgumentError, "bfloat16", sw::save(world(), path, "", x.astype(sw::bfloat16)));
  {
    sw::File file = sw::File::create(world(), path);
    CHECK_FALSE(file.contains(""));
    CHECK_ERROR(sw::ArgumentError, "attributes", file.set_attribute("", "k", "v"));
    CHECK_ERROR(sw::ArgumentError, "grow", file.append("", x));
    CHECK_ERROR(sw::ArgumentError, "write it", file.commit());
  }
  CHECK(folder.names().empty());
  sw::save(world(), path, "", x);
  CHECK_ERROR(sw::FileError, "save: ", sw::save(world(), path, "", x + 1));
  sw::File file = sw::File::update(world(), path);
  CHECK(file.info("").shape == sw::Shape{2, 2});
  file.commit();
  CHECK(whole(sw::load(world(), path, "")) == counting(4));
}

TEST_CASE("a second writer is refused until the first has committed") {
  const Folder folder;
  const auto path = folder / "x.h5";
  const bool in_place = GENERATE(false, true);
  sw::save(world(), path, "a", table(2, 2));
  sw::File first = sw::File::update(world(), path, {.in_place = in_place});
  first.write("b", table(2, 2));
  CHECK_ERROR(sw::FileError, "being written", sw::File::create(world(), path));
  CHECK_ERROR(sw::FileError, "being written", sw::File::update(world(), path, {.in_place = true}));
  if (in_place) CHECK_ERROR(sw::FileError, "being written", sw::File::open(world(), path));
  first.commit();
  sw::save(world(), path, "c", table(2, 2));
  first.write("d", table(2, 2));
  first.commit();
  CHECK(first.list() == Names{"a", "b", "c", "d"});
}

TEST_CASE("ranks that differ are told so") {
  const Folder folder;
  const int rank = world().rank();
  const bool is_last = rank == world().size() - 1;
  sw::File file = sw::File::create(world(), folder / "x.h5");
  const sw::Array x = table(4, 2);
  if (world().size() > 1) {
    CHECK_ERROR(sw::CollectiveError, "File::create",
                sw::File::create(world(), folder / std::to_string(rank)));
    CHECK_ERROR(sw::CollectiveError, "name", file.write(is_last ? "a" : "b", x));
    CHECK_ERROR(sw::CollectiveError, "gzip=1", file.write("x", x, {.gzip = is_last ? 1 : 0}));
    CHECK_ERROR(sw::CollectiveError, "shape", file.write("x", sw::zeros({rank})));
    CHECK_ERROR(sw::CollectiveError, "File::commit", is_last ? file.commit() : file.write("x", x));
    CHECK_ERROR(sw::ArgumentError, "another value",
                file.set_attribute("/", "k", is_last ? "a" : "b"));
    CHECK_ERROR(sw::ArgumentError, "another value",
                file.set_attribute("/", "k", sw::full({}, rank)));
  }
  file.write_per_rank("p", x);
  CHECK_ERROR(sw::FileError, "no '/p/9'", file.read_per_rank("p", is_last ? 9 : 0));
  file.commit();
  CHECK(file.list() == Names{"p"});
  CHECK(file.info("/").attributes.empty());
}
