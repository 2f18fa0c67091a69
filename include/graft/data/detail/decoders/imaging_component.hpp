#pragma once

#include <graft/data/detail/images/stored_image.hpp>

#include <cstddef>
#include <limits>
#include <string_view>
#include <vector>

// clang-format off
#include <windows.h>
#include <wincodec.h>
#include <wrl/client.h>
// clang-format on

// Windows has decoders of its own, so a program needs no DLL beside it.
namespace graft::data::detail {

using Microsoft::WRL::ComPtr;

inline void check_decoded(HRESULT result) {
  require(result != WINCODEC_ERR_COMPONENTNOTFOUND, "Windows has no decoder for it; convert it to PNG");
  require(SUCCEEDED(result), "it is truncated, damaged or of an unsupported kind (error ",
          static_cast<unsigned>(result), ')');
}

inline ComPtr<IWICImagingFactory> imaging_factory() {
  thread_local const HRESULT started = CoInitializeEx(nullptr, COINIT_MULTITHREADED);
  ComPtr<IWICImagingFactory> factory;
  require(
      SUCCEEDED(started) && SUCCEEDED(CoCreateInstance(CLSID_WICImagingFactory, nullptr, CLSCTX_INPROC_SERVER,
                                                       IID_PPV_ARGS(factory.GetAddressOf()))),
      "cannot start the Windows Imaging Component");
  return factory;
}

/// Windows looks for this property in both EXIF and XMP data.
inline int orientation_of(IWICBitmapFrameDecode& frame) {
  ComPtr<IWICMetadataQueryReader> notes;
  PROPVARIANT value{};
  if (FAILED(frame.GetMetadataQueryReader(notes.GetAddressOf())) ||
      FAILED(notes->GetMetadataByName(L"System.Photo.Orientation", &value)))
    return 0;
  const int orientation = value.vt == VT_UI2 ? value.uiVal : 0;
  PropVariantClear(&value);
  return orientation;
}

inline image pixels_of(IWICBitmapFrameDecode& frame) {
  UINT width = 0;
  UINT height = 0;
  check_decoded(frame.GetSize(&width, &height));
  image found{checked_size({height, width}), 3};
  ComPtr<IWICBitmapSource> converted;
  check_decoded(WICConvertBitmapSource(GUID_WICPixelFormat32bppBGRA, &frame, converted.GetAddressOf()));
  std::vector<BYTE> bgra(4 * found.size.pixels());
  check_decoded(converted->CopyPixels(nullptr, 4 * width, static_cast<UINT>(bgra.size()), bgra.data()));
  for (std::size_t i = 0; i < found.size.pixels(); ++i)
    std::reverse_copy(&bgra[4 * i], &bgra[4 * i + 3], &found.bytes[3 * i]);
  return found;
}

inline stored_image decode_with_windows(std::string_view file, image_format /*format*/) {
  require(file.size() <= std::numeric_limits<DWORD>::max(), "the file is over 4 GB");
  const ComPtr<IWICImagingFactory> factory = imaging_factory();
  ComPtr<IWICStream> stream;
  ComPtr<IWICBitmapDecoder> decoder;
  ComPtr<IWICBitmapFrameDecode> frame;
  check_decoded(factory->CreateStream(stream.GetAddressOf()));
  check_decoded(stream->InitializeFromMemory(reinterpret_cast<BYTE*>(const_cast<char*>(file.data())),
                                             static_cast<DWORD>(file.size())));
  check_decoded(factory->CreateDecoderFromStream(stream.Get(), nullptr, WICDecodeMetadataCacheOnDemand,
                                                 decoder.GetAddressOf()));
  check_decoded(decoder->GetFrame(0, frame.GetAddressOf()));
  return {pixels_of(*frame.Get()), orientation_of(*frame.Get())};
}

}  // namespace graft::data::detail
