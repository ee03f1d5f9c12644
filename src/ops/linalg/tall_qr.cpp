#include "ops/linalg/tall_qr.hpp"

#include <algorithm>

#include <shardwise/linalg.hpp>

#include "backend/kernels.hpp"
#include "comm/settings.hpp"
#include "core/tiling.hpp"
#include "graph/concatenation.hpp"
#include "ops/align.hpp"
#include "ops/linalg/local_factors.hpp"
#include "ops/linalg/local_product.hpp"
#include "stream/streamed.hpp"

namespace shardwise::ops {
namespace {

using arrays::Distribution;
using arrays::Handle;
using graph::NodePtr;

/// `blocks` matrices of `height` rows each, from that row of a stored matrix on. It is a view.
NodePtr blocks_in(const NodePtr& x, std::int64_t row, std::int64_t blocks, std::int64_t height) {
  const NodePtr rows = graph::slice(x, core::Box{{row, 0}, {blocks * height, x->shape[1]}});
  const NodePtr stored = graph::evaluate(rows);
  const core::Dims& strides = stored->strides;
  return graph::over(stored->buffer, stored->data, x->device, x->dtype,
                     {blocks, height, x->shape[1]}, {height * strides[0], strides[0], strides[1]});
}

}  // namespace

TallQr::TallQr(const char* name, const Array& a, bool keeps_q)
    : name_(name), columns_(a.shape()[1]) {
  // Each level must be several times shorter than the one before it.
  constexpr std::int64_t least_ratio = 4;
  const std::int64_t block_bytes = backend::kernels_of(a.device()).traits.slab_bytes / 2;
  block_rows_ =
      std::max(least_ratio * columns_, block_bytes / core::width_of(a.dtype()) / columns_);
  // Columns that lie a multiple of a page apart would share the sets of the cache.
  block_rows_ |= 8;

  // Loading spares a second pass for Q, and in reproducible mode it keeps the usual bits.
  const bool loads = (keeps_q || comm::settings().reproducible) && stream::can_load(a);
  if (stream::is_streamed(a) && !loads && !streamed_.emplace(name, a).is_tall()) streamed_.reset();
  const Array first = streamed_ ? streamed_->triangles() : a;
  Handle x = arrays::handle_of(name, first);
  bool keeps_shards =
      x.distribution.axes() == 1 && !x.distribution.is_on_grid() && !comm::settings().reproducible;
  for (std::int64_t blocks = 0; blocks != 1; keeps_shards = false) {
    Level& level = levels_.emplace_back();
    level.rows = level.triangles = keeps_shards ? x.distribution : in_whole_blocks(x);
    const NodePtr own = moved(name, x, level.rows);
    level.own_rows = own->shape[0];
    NodePtr triangles;
    attempt(level, [&] { triangles = factorise(own, level, keeps_q); });

    blocks = (x.shape[0] - 1) / block_rows_ + 1;
    if (level.rows.is_split()) {
      const Partition& cut = level.rows.partition(0);
      std::vector<std::int64_t> counts(cut.parts());
      blocks = 0;
      for (int rank = 0; rank < cut.parts(); ++rank) {
        counts[rank] = triangle_rows(cut.count(rank));
        blocks += core::divide_up(cut.count(rank), block_rows_);
      }
      level.triangles = level.rows.with(0, Partition::from_counts(std::move(counts)));
    }
    x = {triangles, level.triangles, level.triangles.global_shape(triangles->shape)};
  }
  r_ = arrays::make_array(x);
}

void TallQr::attempt(const Level& level, core::FunctionRef<void()> work) const {
  if (!level.rows.is_split()) return work();
  comm::Call call(name_);
  level.rows.describe(call.with("columns", columns_));
  level.rows.group().prepare(call, work);
}

std::int64_t TallQr::triangle_rows(std::int64_t rows) const {
  return rows / block_rows_ * columns_ + std::min(rows % block_rows_, columns_);
}

// The blocks then follow from the shape alone.
Distribution TallQr::in_whole_blocks(const Handle& x) const {
  if (!x.distribution.is_split()) return x.distribution;
  const Communicator& comm = x.distribution.communicator();
  const Partition blocks = Partition::balanced((x.shape[0] - 1) / block_rows_ + 1, comm.size());
  const auto row = [&](std::int64_t block) { return std::min(block * block_rows_, x.shape[0]); };
  std::vector<std::int64_t> counts(comm.size());
  for (int rank = 0; rank < comm.size(); ++rank) {
    counts[rank] = row(blocks.end(rank)) - row(blocks.begin(rank));
  }
  return Distribution::split(comm, 0, Partition::from_counts(std::move(counts)));
}

std::vector<TallQr::Slab> TallQr::slabs_of(std::int64_t rows) const {
  // Waking the threads must pay, and one thread finds its block still in the cache.
  const std::int64_t most = backend::cpu_threads() > 1 ? 4 * backend::cpu_threads() : 1;
  std::vector<Slab> slabs;
  for (std::int64_t row = 0; row < rows; row += slabs.back().blocks * slabs.back().height) {
    const std::int64_t height = std::min(block_rows_, rows - row);
    slabs.push_back({row, std::min(most, (rows - row) / height), height, triangle_rows(row)});
  }
  return slabs;
}

NodePtr TallQr::factorise(const NodePtr& x, Level& level, bool keeps_q) const {
  NodePtr triangles =
      graph::allocate(x->device, x->dtype, {triangle_rows(level.own_rows), columns_});
  if (keeps_q) level.q = graph::allocate(x->device, x->dtype, x->shape);
  for (const auto& [row, blocks, height, triangle_row] : slabs_of(level.own_rows)) {
    const core::Dims in_columns = {blocks, columns_, height};
    const NodePtr room = keeps_q
                             ? graph::reshape(blocks_in(level.q, row, blocks, height), in_columns)
                             : graph::allocate(x->device, x->dtype, in_columns);
    // A window computes only these rows of a matrix that is deferred.
    const NodePtr rows = graph::window(x, {{row, 0}, {blocks * height, columns_}});
    graph::write(room, matrix_transpose(blocks_in(rows, 0, blocks, height)));
    const NodePtr r = local_qr_in_place(room, keeps_q ? Vectors::thin : Vectors::none)[0];
    graph::write(blocks_in(triangles, triangle_row, blocks, r->shape[1]), r);
  }
  return triangles;
}

NodePtr TallQr::multiply(Level& level, const NodePtr& w) const {
  const NodePtr q = std::move(level.q);
  NodePtr result = w->shape[1] == columns_
                       ? q
                       : graph::allocate(q->device, q->dtype, {level.own_rows, w->shape[1]});
  for (const auto& [row, blocks, height, triangle_row] : slabs_of(level.own_rows)) {
    const std::int64_t inner = std::min(height, columns_);
    const NodePtr columns =
        graph::reshape(blocks_in(q, row, blocks, height), {blocks, columns_, height});
    const NodePtr own = graph::slice(columns, core::whole_box({blocks, inner, height}));
    const Array product = matmul(arrays::make_array(matrix_transpose(own)),
                                 arrays::make_array(blocks_in(w, triangle_row, blocks, inner)));
    graph::write(blocks_in(result, row, blocks, height),
                 graph::evaluate(arrays::handle_of(name_, product).node));
  }
  return result;
}

Array TallQr::q_times(const Array& w) && {
  Handle x = arrays::handle_of(name_, w);
  for (; !levels_.empty(); levels_.pop_back()) {
    Level& level = levels_.back();
    const NodePtr own = level.rows.is_split() ? moved(name_, x, level.triangles) : x.node;
    NodePtr product;
    attempt(level, [&] { product = multiply(level, graph::evaluate(own)); });
    x = {product, level.rows, level.rows.global_shape(product->shape)};
  }
  return streamed_ ? streamed_->q_times(arrays::make_array(x)) : arrays::make_array(x);
}

}  // namespace shardwise::ops
