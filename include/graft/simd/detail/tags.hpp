#pragma once

/// Graft's instruction sets as types. A kernel is a template on one of them. They are Graft's own because
/// xsimd 8.1 has no VNNI, and because naming a set should not cost a parse of xsimd.
namespace graft::simd::detail {

struct sse2 {};
struct avx2 {};    ///< With FMA.
struct avx512 {};  ///< F, CD, DQ, BW and VL.
struct avx512_vnni {};
struct neon {};

// The best set that the flags of this translation unit allow.
#if defined(__AVX512F__) && defined(__AVX512CD__) && defined(__AVX512DQ__) && defined(__AVX512BW__) && \
    defined(__AVX512VL__)
#if defined(__AVX512VNNI__)
using flagged_set = avx512_vnni;
#else
using flagged_set = avx512;
#endif
#elif defined(__AVX2__) && defined(__FMA__)
using flagged_set = avx2;
#elif defined(__x86_64__)
using flagged_set = sse2;
#elif defined(__aarch64__)
using flagged_set = neon;
#else
#error "Graft's kernels need x86-64 or 64-bit Arm"
#endif

}  // namespace graft::simd::detail
