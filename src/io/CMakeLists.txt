shardwise_add_layer(io
  blocks.cpp file.cpp file_read.cpp file_write.cpp library_version.cpp open_file.cpp
  open_file_view.cpp pending_writes.cpp same_file.cpp streamed_read.cpp tile_writer.cpp
  tree_file.cpp xdmf.cpp
  conventions/attribute_copy.cpp conventions/dimensions.cpp conventions/packing.cpp
  conventions/units.cpp
  format/access.cpp format/attribute.cpp format/file_writer.cpp format/format.cpp format/names.cpp
  format/plain_reader.cpp format/reader.cpp format/signature.cpp format/writer.cpp
  disk/descriptor.cpp disk/excerpts.cpp disk/file_system.cpp disk/folder.cpp
  disk/folder_transaction.cpp disk/held_folder.cpp disk/journal.cpp disk/leftover.cpp
  disk/overlay.cpp disk/owner.cpp
  disk/place.cpp disk/recovery.cpp disk/replacement.cpp disk/transaction.cpp disk/writer_lock.cpp
  transfer/block_writer.cpp transfer/chunk_encoder.cpp transfer/chunk_parts.cpp
  transfer/coverage.cpp transfer/fetch.cpp transfer/mpi_io.cpp transfer/options.cpp
  transfer/outflow.cpp transfer/raw_array.cpp transfer/staging.cpp transfer/steps.cpp
  transfer/store.cpp transfer/strided_copy.cpp transfer/target.cpp transfer/tiling.cpp
  transfer/words.cpp
  hdf5/attributes.cpp hdf5/chunk_store.cpp hdf5/dataset.cpp hdf5/datasets.cpp hdf5/driver.cpp
  hdf5/dimension_edit.cpp
  hdf5/external_storage.cpp hdf5/field.cpp hdf5/filtered_chunks.cpp hdf5/filters.cpp
  hdf5/handle.cpp hdf5/large_chunks.cpp hdf5/matlab.cpp hdf5/names.cpp hdf5/netcdf.cpp
  hdf5/netcdf_rules.cpp hdf5/reader.cpp hdf5/scales.cpp hdf5/session.cpp hdf5/types.cpp
  hdf5/variable.cpp hdf5/variable_edit.cpp hdf5/virtual_sources.cpp hdf5/writer.cpp
  npy/array.cpp npy/header.cpp npy/reader.cpp npy/writer.cpp
  pattern/files.cpp pattern/join_plan.cpp pattern/matching.cpp pattern/reader.cpp
  zarr/attributes.cpp zarr/catalog.cpp zarr/chunks.cpp zarr/json.cpp zarr/layout.cpp
  zarr/reader.cpp zarr/writer.cpp)
if(HDF5_VERSION VERSION_LESS 1.12)
  target_sources(shardwise_io PRIVATE hdf5/before_1_12.cpp)
else()
  target_sources(shardwise_io PRIVATE hdf5/since_1_12.cpp)
endif()

# The shuffles need the vector loops of -O3.
shardwise_add_layer(codecs codecs/checksums.cpp codecs/codec.cpp codecs/shuffle.cpp)
target_compile_options(shardwise_codecs PRIVATE $<${SHARDWISE_OPTIMISED}:-O3>)

find_package(ZLIB)
if(NOT ZLIB_FOUND)
  shardwise_missing(zlib zlib1g-dev)
endif()
target_link_libraries(shardwise_io PUBLIC HDF5::HDF5 ZLIB::ZLIB PRIVATE nlohmann_json::nlohmann_json)
target_link_libraries(shardwise_codecs PUBLIC ZLIB::ZLIB)
include(libraries.cmake)

# Every file here parses <filesystem>, hdf5.h and mpi.h, which takes longer than its own code does.
set_target_properties(shardwise_io PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 20)
