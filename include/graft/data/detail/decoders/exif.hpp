#pragma once

#include <graft/data/detail/images/stored_image.hpp>

#include <libexif/exif-data.h>

#include <memory>
#include <new>
#include <string>
#include <string_view>

namespace graft::data::detail {

inline constexpr std::string_view exif_label{"Exif\0\0", 6};

/// The orientation in a block of EXIF data, with or without its label. 0 if there is none, or it is
/// unreadable.
inline int exif_orientation(std::string_view exif) {
  while (exif.starts_with(exif_label)) exif.remove_prefix(exif_label.size());
  if (exif.empty()) return 0;
  const std::string labelled = text(exif_label, exif);
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data{exif_data_new(), exif_data_unref};
  if (data == nullptr) throw std::bad_alloc{};
  exif_data_unset_option(data.get(),
                         EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);  // It would make up missing tags.
  exif_data_load_data(data.get(), reinterpret_cast<const unsigned char*>(labelled.data()),
                      static_cast<unsigned>(labelled.size()));
  const ExifEntry* const entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->data == nullptr) return 0;
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  if (entry->format == EXIF_FORMAT_LONG && entry->size >= 4)
    return static_cast<int>(exif_get_long(entry->data, order));
  return entry->size >= 2 ? exif_get_short(entry->data, order) : 0;
}

}  // namespace graft::data::detail
