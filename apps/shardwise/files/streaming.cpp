#include "files/streaming.hpp"

#include "files/rechunker.hpp"

namespace shardwise::command {

void sweep(const Communicator& comm, const std::string& doing, const Extents& extents,
           const Extents& grain, std::int64_t block, const RegionVisitor& visit) {
  Progress progress(comm);
  double done = 0;
  for_each_region(extents, grain, comm.size(), block, [&](const Region& region) {
    progress.update(doing, done, static_cast<double>(volume(extents)));
    visit(region);
    done += static_cast<double>(volume(region.extents));
  });
}

void take_beside(const Input& source, const Counterpart& other,
                 const std::function<void(const Region&, const Array&)>& visit) {
  const Communicator comm = source.file().communicator();
  const Extents& extents = source.extents();
  if (volume(extents) == 0) return;
  const Array all = source.stream_stored();
  const std::int64_t block = block_of(source);
  const Extents own = source.grain(block);
  const Extents& led = other.leads ? own : other.grain;
  const Extents common = common_grain(other.leads ? other.grain : own, led, 2 * block);
  if (visits_per_box(extents, common, block, led) <= most_visits_per_chunk)
    return visit({Extents(extents.size()), extents}, all);
  Rechunker copy(comm, extents, source.stored_dtype(), other.grain, block, other.scratch_folder);
  sweep(comm, "rechunking " + source.text(), extents, own, block,
        [&](const Region& region) { copy.put(source.read_stored(region), region.offset); });
  sweep(comm, source.text(), extents, other.grain, block,
        [&](const Region& region) { visit(region, copy.get(region)); });
}

}  // namespace shardwise::command
