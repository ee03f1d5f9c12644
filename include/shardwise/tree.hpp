// Trees are named collections of arrays, such as a model's parameters, their gradients or an
// optimiser's state.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <shardwise/array.hpp>
#include <shardwise/communicator.hpp>
#include <shardwise/export.hpp>
#include <shardwise/file.hpp>

namespace shardwise {

/// Arrays by path ("layer1/w"), in sorted order. It is a value, as they are. Its methods are Local.
class SHARDWISE_API Tree {
 public:
  using const_iterator = std::map<std::string, Array>::const_iterator;

  Tree() = default;
  /// A tree of these leaves. Throws ArgumentError if a path is given twice.
  Tree(std::initializer_list<std::pair<const std::string, Array>> leaves);

  /// The leaf at that path. Throws ArgumentError if there is none.
  const Array& operator[](std::string_view path) const;
  /// The leaf at that path. If there is none, it adds one without a value.
  Array& operator[](std::string_view path);
  /// Whether there is a leaf at that path.
  bool contains(std::string_view path) const;
  /// The number of leaves, and whether that is 0.
  std::size_t size() const { return leaves_.size(); }
  bool empty() const { return leaves_.empty(); }

  /// The leaves under `prefix` + "/", without it. Throws ArgumentError if there are none.
  [[nodiscard]] Tree subtree(std::string_view prefix) const;
  /// Adds or replaces each leaf of `branch`, under `prefix` + "/".
  void insert(std::string_view prefix, const Tree& branch);

  /// Iterates over pairs of a path and an array, as for a `std::map`.
  const_iterator begin() const { return leaves_.begin(); }
  const_iterator end() const { return leaves_.end(); }

 private:
  std::map<std::string, Array> leaves_;
};

/// Calls `f` on the leaves of each path in order, for up to three trees, and gives the tree of its
/// results. It is Collective if `f` is. Throws ArgumentError if the trees' paths differ.
[[nodiscard]] SHARDWISE_API Tree tree_map(const std::function<Array(const Array&)>& f,
                                          const Tree& a);
[[nodiscard]] SHARDWISE_API Tree tree_map(const std::function<Array(const Array&, const Array&)>& f,
                                          const Tree& a, const Tree& b);
[[nodiscard]] SHARDWISE_API Tree
tree_map(const std::function<Array(const Array&, const Array&, const Array&)>& f, const Tree& a,
         const Tree& b, const Tree& c);

/// The options of `replicate`.
struct ReplicateOptions {
  int root = 0;                       ///< The rank whose tree is copied.
  std::optional<Device> device = {};  ///< If unset, it is each rank's default device.
};

/// Collective. The root's tree of unsplit arrays, as local arrays on every rank's device.
/// The other ranks' trees are not read.
[[nodiscard]] SHARDWISE_API Tree replicate(const Communicator& comm, const Tree& tree,
                                           const ReplicateOptions& options = {});

/// The options of `read_tree` and `load_tree`.
struct TreeReadOptions {
  std::optional<Device> device = {};  ///< If unset, it is the default device.
  bool allow_external = false;        ///< As in ReadOptions.
  std::optional<bool> unpack = {};    ///< As in ReadOptions.
};

/// Collective. Stores each leaf as the dataset `GROUP/PATH`. A group that holds anything is refused
/// unless `options.overwrite` is set, and then a dataset or an earlier tree is replaced whole.
/// Local leaves must be the same on every rank, unless `options.root` names the one that is read.
///
/// The group's attribute `shardwise_tree` is the version of this layout, which is 1. A split leaf
/// has the attribute `split_axis`, which for a leaf on a grid is the first of its split axes.
SHARDWISE_API void write_tree(File& file, std::string_view group, const Tree& tree,
                              const WriteOptions& options = {});
/// Collective. Reads every dataset under `group`, whatever wrote it. A leaf that `write_tree` was
/// given split is split on that axis again, in balance and at any rank count. The others are local.
[[nodiscard]] SHARDWISE_API Tree read_tree(const File& file, std::string_view group,
                                           const TreeReadOptions& options = {});
/// Collective. File::update, write_tree and commit in one call.
SHARDWISE_API void save(const Communicator& comm, const std::filesystem::path& path,
                        std::string_view group, const Tree& tree, const WriteOptions& options = {});
/// Collective. File::open and read_tree in one call.
[[nodiscard]] SHARDWISE_API Tree load_tree(const Communicator& comm,
                                           const std::filesystem::path& path,
                                           std::string_view group,
                                           const TreeReadOptions& options = {});

}  // namespace shardwise
