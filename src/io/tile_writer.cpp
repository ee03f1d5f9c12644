#include "io/tile_writer.hpp"

#include "core/dtype.hpp"
#include "io/transfer/strided_copy.hpp"
#include "io/transfer/words.hpp"

namespace shardwise::io {

TileWriter::TileWriter(Steps& steps, Writer& writer, Target target)
    : writer_(writer), target_(std::move(target)), sink_(writer.sink(steps, target_)) {}

void TileWriter::put(const core::Box& tile, graph::NodePtr values) {
  if (!sink_->takes(tile)) return declined_.push_back({tile, std::move(values)});
  started_.push_back(worker_.start([this, tile, node = std::move(values)] {
    if (graph::is_contiguous(*node)) return sink_->put(tile, node->data);
    // Without the graph, whose lock the caller's own work holds.
    const std::int64_t width = core::width_of(node->dtype);
    core::Dims strides = node->strides;
    for (std::int64_t& stride : strides) stride *= width;
    Scratch memory;
    std::byte* dense = memory.take(node->bytes()).data();
    copy_strided(tile.extent, width, node->data, strides, dense, byte_strides(tile.extent, width));
    sink_->put(tile, dense);
  }));
}

void TileWriter::start_sync() {
  if (!started_.empty()) started_.push_back(worker_.start([this] { sink_->sync(); }));
}

void TileWriter::wait(std::size_t most_left) {
  while (started_.size() > most_left) {
    std::future<void> oldest = std::move(started_.front());
    started_.pop_front();
    oldest.get();
  }
}

void TileWriter::flush(Steps& steps) {
  Words own;
  steps.together([&] {
    wait(0);
    for (const Tile& tile : declined_) {
      own.put(tile.box.offset);
      own.put(tile.box.extent);
    }
  });
  if (!sink_->holds_back()) return;
  sink_->flush(steps);
  const std::vector<Tile> declined = std::exchange(declined_, {});
  const std::vector<std::string> lists = steps.group().all_gather(own.text());
  const core::Box nothing = core::no_box(target_.shape.size());
  for (int holder = 0; holder < steps.size(); ++holder) {
    std::size_t number = 0;
    for (Words boxes(lists[holder]); !boxes.at_end(); ++number) {
      const core::Box box = {boxes.take_dims(), boxes.take_dims()};
      writer_.store(
          steps, target_,
          {box, [&](int rank) { return rank == holder ? box : nothing; },
           holder == steps.rank() ? declined[number].values
                                  : graph::allocate(Device::cpu(), target_.dtype, nothing.extent)});
    }
  }
}

}  // namespace shardwise::io
