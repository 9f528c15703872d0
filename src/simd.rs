//! [`U8x16`]: sixteen bytes in a vector register, with the few operations that searches need.
//!
//! It uses SSE2 on x86-64 and NEON on AArch64, which every such processor has. Elsewhere it is an
//! array, for the compiler to vectorize as it can.

#![allow(unsafe_code)]

#[cfg(all(
    target_arch = "aarch64",
    target_feature = "neon",
    target_endian = "little",
    not(miri)
))]
pub(crate) use self::neon::U8x16;
#[cfg(not(any(
    all(target_arch = "x86_64", target_feature = "sse2"),
    all(target_arch = "aarch64", target_feature = "neon", target_endian = "little", not(miri)),
)))]
pub(crate) use self::portable::U8x16;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
pub(crate) use self::sse2::U8x16;

/// The reference for the other two, which the tests compare with it.
#[allow(dead_code, reason = "most targets use it only in tests")]
mod portable {
    use std::array;

    #[derive(Clone, Copy)]
    pub(crate) struct U8x16([u8; 16]);

    impl U8x16 {
        #[inline]
        pub(crate) fn new(bytes: [u8; 16]) -> Self {
            Self(bytes)
        }

        #[inline]
        pub(crate) fn to_array(self) -> [u8; 16] {
            self.0
        }

        #[inline]
        pub(crate) fn splat(byte: u8) -> Self {
            Self([byte; 16])
        }

        #[inline]
        pub(crate) fn min(self, other: Self) -> Self {
            Self(array::from_fn(|lane| self.0[lane].min(other.0[lane])))
        }

        #[inline]
        pub(crate) fn and(self, other: Self) -> Self {
            Self(array::from_fn(|lane| self.0[lane] & other.0[lane]))
        }

        #[inline]
        pub(crate) fn and_not(self, other: Self) -> Self {
            Self(array::from_fn(|lane| self.0[lane] & !other.0[lane]))
        }

        /// All ones in the lanes where the two are equal, and zeros in the rest.
        #[inline]
        pub(crate) fn equal(self, other: Self) -> Self {
            Self(array::from_fn(|lane| if self.0[lane] == other.0[lane] { 0xff } else { 0 }))
        }

        #[inline]
        pub(crate) fn max(self, other: Self) -> Self {
            Self(array::from_fn(|lane| self.0[lane].max(other.0[lane])))
        }

        /// Bit `i` of the result says whether the two are equal in lane `i`.
        #[inline]
        pub(crate) fn equal_lanes(self, other: Self) -> u32 {
            (0..16).map(|lane| u32::from(self.0[lane] == other.0[lane]) << lane).sum()
        }

        /// Adds up all the bytes of up to 16 vectors.
        #[inline]
        pub(crate) fn sum(vectors: &[Self]) -> usize {
            vectors.iter().flat_map(|vector| vector.0).map(usize::from).sum()
        }
    }
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod sse2 {
    use std::arch::x86_64::*;

    #[derive(Clone, Copy)]
    pub(crate) struct U8x16(__m128i);

    impl U8x16 {
        #[inline]
        pub(crate) fn new(bytes: [u8; 16]) -> Self {
            // SAFETY: Both types have 16 bytes, and take any bits.
            Self(unsafe { std::mem::transmute::<[u8; 16], __m128i>(bytes) })
        }

        #[inline]
        pub(crate) fn to_array(self) -> [u8; 16] {
            // SAFETY: The same.
            unsafe { std::mem::transmute::<__m128i, [u8; 16]>(self.0) }
        }

        #[inline]
        pub(crate) fn splat(byte: u8) -> Self {
            // Spreading a word takes half the instructions of spreading a byte.
            let word = (u32::from(byte) * 0x0101_0101).cast_signed();
            // SAFETY: This module is compiled only where SSE2 is enabled.
            Self(unsafe { _mm_set1_epi32(word) })
        }

        #[inline]
        pub(crate) fn min(self, other: Self) -> Self {
            // SAFETY: SSE2 is enabled.
            Self(unsafe { _mm_min_epu8(self.0, other.0) })
        }

        #[inline]
        pub(crate) fn and(self, other: Self) -> Self {
            // SAFETY: SSE2 is enabled.
            Self(unsafe { _mm_and_si128(self.0, other.0) })
        }

        #[inline]
        pub(crate) fn and_not(self, other: Self) -> Self {
            // SAFETY: SSE2 is enabled.
            Self(unsafe { _mm_andnot_si128(other.0, self.0) })
        }

        #[inline]
        pub(crate) fn equal(self, other: Self) -> Self {
            // SAFETY: SSE2 is enabled.
            Self(unsafe { _mm_cmpeq_epi8(self.0, other.0) })
        }

        #[inline]
        pub(crate) fn max(self, other: Self) -> Self {
            // SAFETY: SSE2 is enabled.
            Self(unsafe { _mm_max_epu8(self.0, other.0) })
        }

        #[inline]
        pub(crate) fn equal_lanes(self, other: Self) -> u32 {
            // SAFETY: SSE2 is enabled.
            unsafe { _mm_movemask_epi8(self.equal(other).0) }.cast_unsigned()
        }

        #[inline]
        pub(crate) fn sum(vectors: &[Self]) -> usize {
            // SAFETY: SSE2 is enabled.
            unsafe {
                let (zero, mut halves) = (_mm_setzero_si128(), _mm_setzero_si128());
                for vector in vectors {
                    halves = _mm_add_epi64(halves, _mm_sad_epu8(vector.0, zero));
                }
                _mm_cvtsi128_si64(_mm_add_epi64(halves, _mm_unpackhi_epi64(halves, zero))) as usize
            }
        }
    }
}

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little", not(miri)))]
mod neon {
    use std::arch::aarch64::*;

    #[derive(Clone, Copy)]
    pub(crate) struct U8x16(uint8x16_t);

    impl U8x16 {
        #[inline]
        pub(crate) fn new(bytes: [u8; 16]) -> Self {
            // SAFETY: Both types have 16 bytes, and take any bits.
            Self(unsafe { std::mem::transmute::<[u8; 16], uint8x16_t>(bytes) })
        }

        #[inline]
        pub(crate) fn to_array(self) -> [u8; 16] {
            // SAFETY: The same.
            unsafe { std::mem::transmute::<uint8x16_t, [u8; 16]>(self.0) }
        }

        #[inline]
        pub(crate) fn splat(byte: u8) -> Self {
            Self::new([byte; 16])
        }

        #[inline]
        pub(crate) fn min(self, other: Self) -> Self {
            // SAFETY: This module is compiled only where NEON is enabled.
            Self(unsafe { vminq_u8(self.0, other.0) })
        }

        #[inline]
        pub(crate) fn and(self, other: Self) -> Self {
            // SAFETY: This module is compiled only where NEON is enabled.
            Self(unsafe { vandq_u8(self.0, other.0) })
        }

        #[inline]
        pub(crate) fn and_not(self, other: Self) -> Self {
            // SAFETY: NEON is enabled.
            Self(unsafe { vbicq_u8(self.0, other.0) })
        }

        #[inline]
        pub(crate) fn equal(self, other: Self) -> Self {
            // SAFETY: NEON is enabled.
            Self(unsafe { vceqq_u8(self.0, other.0) })
        }

        #[inline]
        pub(crate) fn max(self, other: Self) -> Self {
            // SAFETY: NEON is enabled.
            Self(unsafe { vmaxq_u8(self.0, other.0) })
        }

        #[inline]
        pub(crate) fn equal_lanes(self, other: Self) -> u32 {
            // Each lane keeps its own bit. Pairing lane `i` with `i + 8` then makes 16-bit words
            // whose sum is the mask.
            let bits = Self::new(std::array::from_fn(|lane| 1 << (lane % 8)));
            // SAFETY: NEON is enabled.
            unsafe {
                let equal = self.equal(other).and(bits).0;
                let pairs = vzip1q_u8(equal, vextq_u8::<8>(equal, equal));
                vaddvq_u16(vreinterpretq_u16_u8(pairs)).into()
            }
        }

        #[inline]
        pub(crate) fn sum(vectors: &[Self]) -> usize {
            // SAFETY: NEON is enabled.
            unsafe {
                let mut pairs = vdupq_n_u16(0);
                for vector in vectors {
                    pairs = vpadalq_u8(pairs, vector.0);
                }
                vaddvq_u16(pairs).into()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn this_processors_vectors_agree_with_arrays() {
        macro_rules! results {
            ($vector:ty, $a:expr, $b:expr) => {{
                let (a, b) = (<$vector>::new($a), <$vector>::new($b));
                let masks = [b, a.min(b), a.max(b), a.and(b), <$vector>::splat($a[3])];
                (
                    masks.map(|other| a.equal_lanes(other)),
                    <$vector>::sum(&[a, b, a.max(b), a.and(b)]),
                    [a.and_not(b), a.equal(b)].map(<$vector>::to_array),
                )
            }};
        }
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut byte = |_| [0, 1, 127, 128, 255, rng.u8(..)][rng.usize(..6)];
            let (a, b) = (std::array::from_fn(&mut byte), std::array::from_fn(&mut byte));
            assert_eq!(results!(U8x16, a, b), results!(portable::U8x16, a, b), "{a:?} {b:?}");
        }
        assert_eq!(U8x16::sum(&[U8x16::splat(255); 16]), 255 * 256);
    }
}
