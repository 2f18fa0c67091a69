#pragma once

#include <graft/core/os/file_claim.hpp>
#include <graft/core/os/mapped_file.hpp>
#include <graft/ops/internal.hpp>
#include <graft/ops/standard.hpp>
#include <graft/runtime/detail/container.hpp>
#include <graft/runtime/detail/entry_points.hpp>
#include <graft/runtime/detail/listing_reader.hpp>

#include <algorithm>
#include <array>
#include <filesystem>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::detail {

inline void check_sections(const std::vector<incoming_section>& sections) {
  constexpr std::array known{schema::code_tag, schema::data_tag, schema::names_tag, schema::source_tag};
  for (const incoming_section& section : sections) {
    if (std::find(known.begin(), known.end(), section.name) != known.end()) {
      require(find_named(sections, section.name) == &section, "the section ", section.name, " occurs twice");
    } else {
      require(!section.is_essential, "the file needs a newer Graft, which knows the section ", section.name);
    }
  }
  for (const std::string_view tag : {schema::code_tag, schema::data_tag})
    require(find_named(sections, tag) != nullptr, "the section ", tag, " is missing");
}

inline code::listing read_listing(shared_bytes file, const program_options& options) {
  if (options.copy)
    file = copy_tensor(element_type::uint8, {to_int(file.bytes.size())}, file.bytes).storage();
  const std::vector<incoming_section> sections =
      read_container(file, options.pool != nullptr ? *options.pool : thread_pool::serial());
  check_sections(sections);

  const std::array known{&options.operators, &standard_operators(), &internal_operators()};
  listing_reader reader{find_named(sections, schema::data_tag)->contents, known};
  code::listing listing =
      reader.read_code(protobuf::as_chars(find_named(sections, schema::code_tag)->contents.bytes));
  os::release_pages(file);  // The checksums have read it all, and a session takes one weight at a time.
  if (const incoming_section* names = find_named(sections, schema::names_tag))
    listing_reader::read_names(protobuf::as_chars(names->contents.bytes), listing);
  if (const incoming_section* source = find_named(sections, schema::source_tag))
    listing.source = reader.read_source(protobuf::as_chars(source->contents.bytes));
  return listing;
}

template <class>
program_state read_program(shared_bytes file, const program_options& options) {
  try {
    return link_program(read_listing(std::move(file), options), options);
  } catch (const error& e) {
    throw e.of_kind(fault::file);
  }
}

template <class>
program_state open_program(const std::filesystem::path& path, const program_options& options) {
  std::string stage;  // An error in opening the file names it already.
  try {
    shared_bytes file = os::map_releasable_file(path);
    stage = text("reading ", path.string());
    code::listing listing = read_listing(std::move(file), options);
    listing.source_claim = os::claim_files({path}, os::file_kind::program);
    return link_program(std::move(listing), options);
  } catch (const error& e) {
    throw e.in_stage(stage).of_kind(fault::file);
  }
}

}  // namespace graft::detail
