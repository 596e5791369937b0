//! The size and format of the image that stands behind a descriptor or an attachment.

use ash::vk;
use spirv::{Dim, ImageFormat, Op};

use super::layout::{Cell, Layout};
use crate::tools::measure::Error;
use crate::tools::measure::declarations::Declarations;
use crate::tools::measure::pipeline::RUNNING_DEPTH;
use crate::tools::measure::types::Number;

/// The side of a texture. It stays in the cache, so that times show the shader's own work.
const TEXTURE_SIDE: u32 = 64;
/// The layers of an array, and the depth of a volume.
const LAYERS: u32 = 4;
/// A multiple of every texel's size, and of the 4 that a copy of depths must start at.
const LEVEL_ALIGNMENT: usize = 16;

/// A format, and the numbers in one texel of it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Texel {
    pub format: vk::Format,
    pub cell: Cell,
    pub lanes: usize,
}

/// An image that is yet to be made.
#[derive(Clone, Copy, Debug)]
pub(super) struct Picture {
    pub texel: Texel,
    pub view: vk::ImageViewType,
    pub extent: vk::Extent3D,
    pub layers: u32,
    pub levels: u32,
    pub samples: vk::SampleCountFlags,
    pub usage: vk::ImageUsageFlags,
}

/// The operands of an `OpTypeImage`.
#[derive(Clone, Copy)]
pub(super) struct ImageType {
    pub kind: Number,
    dim: Option<Dim>,
    is_arrayed: bool,
    pub is_multisampled: bool,
    is_storage: bool,
    format: Option<ImageFormat>,
}

const fn normalized(kind: Number, bytes: usize) -> Cell {
    Cell { kind, bytes, is_normalized: true }
}

impl Texel {
    pub const DEPTH: Self = Self { format: RUNNING_DEPTH, cell: normalized(Number::Unsigned, 2), lanes: 1 };

    /// Four lanes of 32 bits.
    pub fn widest(kind: Number) -> Self {
        Self::plain(kind, [ImageFormat::Rgba32ui, ImageFormat::Rgba32i, ImageFormat::Rgba32f])
    }

    /// Four lanes of 8 bits, which every device can filter.
    fn narrowest(kind: Number) -> Self {
        Self::plain(kind, [ImageFormat::Rgba8ui, ImageFormat::Rgba8i, ImageFormat::Rgba8])
    }

    fn plain(kind: Number, by_kind: [ImageFormat; 3]) -> Self {
        Self::declared(by_kind[kind as usize]).expect("each of them is a known format")
    }

    fn declared(format: ImageFormat) -> Option<Self> {
        use Number::{Float, Signed, Unsigned};
        macro_rules! formats {
            ($($cell:expr => $($spirv:ident $vulkan:ident $lanes:literal),*;)*) => {
                match format {
                    $($(ImageFormat::$spirv => Some(Self { format: vk::Format::$vulkan, cell: $cell, lanes: $lanes }),)*)*
                    ImageFormat::Unknown => None,
                }
            };
        }
        formats! {
            Cell::new(Float, 4) => Rgba32f R32G32B32A32_SFLOAT 4, Rg32f R32G32_SFLOAT 2, R32f R32_SFLOAT 1;
            Cell::new(Float, 2) => Rgba16f R16G16B16A16_SFLOAT 4, Rg16f R16G16_SFLOAT 2, R16f R16_SFLOAT 1;
            Cell::new(Signed, 8) => R64i R64_SINT 1;
            Cell::new(Signed, 4) => Rgba32i R32G32B32A32_SINT 4, Rg32i R32G32_SINT 2, R32i R32_SINT 1;
            Cell::new(Signed, 2) => Rgba16i R16G16B16A16_SINT 4, Rg16i R16G16_SINT 2, R16i R16_SINT 1;
            Cell::new(Signed, 1) => Rgba8i R8G8B8A8_SINT 4, Rg8i R8G8_SINT 2, R8i R8_SINT 1;
            Cell::new(Unsigned, 8) => R64ui R64_UINT 1;
            Cell::new(Unsigned, 4) => Rgba32ui R32G32B32A32_UINT 4, Rg32ui R32G32_UINT 2, R32ui R32_UINT 1;
            Cell::new(Unsigned, 2) => Rgba16ui R16G16B16A16_UINT 4, Rg16ui R16G16_UINT 2, R16ui R16_UINT 1;
            Cell::new(Unsigned, 1) => Rgba8ui R8G8B8A8_UINT 4, Rg8ui R8G8_UINT 2, R8ui R8_UINT 1;
            normalized(Unsigned, 2) => Rgba16 R16G16B16A16_UNORM 4, Rg16 R16G16_UNORM 2, R16 R16_UNORM 1;
            normalized(Unsigned, 1) => Rgba8 R8G8B8A8_UNORM 4, Rg8 R8G8_UNORM 2, R8 R8_UNORM 1;
            normalized(Signed, 2) => Rgba16Snorm R16G16B16A16_SNORM 4, Rg16Snorm R16G16_SNORM 2, R16Snorm R16_SNORM 1;
            normalized(Signed, 1) => Rgba8Snorm R8G8B8A8_SNORM 4, Rg8Snorm R8G8_SNORM 2, R8Snorm R8_SNORM 1;
            // A packed texel is taken as one number.
            normalized(Unsigned, 4) => R11fG11fB10f B10G11R11_UFLOAT_PACK32 1, Rgb10A2 A2B10G10R10_UNORM_PACK32 1;
            Cell::new(Unsigned, 4) => Rgb10a2ui A2B10G10R10_UINT_PACK32 1;
        }
    }
}

impl ImageType {
    /// That of an image, with or without its sampler.
    pub fn of(declarations: &Declarations, ty: u32) -> Option<Self> {
        let image = if let (Op::TypeSampledImage, &[image]) = declarations.definition(ty) { image } else { ty };
        let (Op::TypeImage, &[texel, dim, _, arrayed, multisampled, sampled, format, ..]) =
            declarations.definition(image)
        else {
            return None;
        };
        Some(Self {
            kind: Cell::of(declarations, texel)?.kind,
            dim: Dim::from_u32(dim),
            is_arrayed: arrayed != 0,
            is_multisampled: multisampled != 0,
            is_storage: sampled == 2,
            format: ImageFormat::from_u32(format),
        })
    }

    pub fn texel(self) -> Texel {
        let usual = if self.is_storage { Texel::widest } else { Texel::narrowest };
        self.format.and_then(Texel::declared).unwrap_or_else(|| usual(self.kind))
    }

    /// A storage image gets a texel for each of `side` by `side` invocations. A texture gets all its mip levels.
    pub fn picture(self, holds_depth: bool, side: u32) -> Result<Picture, Error> {
        use vk::ImageViewType as View;
        let side = if self.is_storage { side } else { TEXTURE_SIDE };
        let (views, height, depth, faces) = match self.dim {
            Some(Dim::Dim1D) => ([View::TYPE_1D, View::TYPE_1D_ARRAY], 1, 1, 1),
            Some(Dim::Dim2D) => ([View::TYPE_2D, View::TYPE_2D_ARRAY], side, 1, 1),
            Some(Dim::Dim3D) => ([View::TYPE_3D; 2], side, LAYERS, 1),
            Some(Dim::DimCube) => ([View::CUBE, View::CUBE_ARRAY], side, 1, 6),
            _ => return Err(Error::Module("it has an image of a kind that cannot be made up".into())),
        };
        Ok(Picture {
            texel: if holds_depth { Texel::DEPTH } else { self.texel() },
            view: views[usize::from(self.is_arrayed)],
            extent: vk::Extent3D { width: side, height, depth },
            layers: if self.is_arrayed { faces * LAYERS } else { faces },
            levels: if self.is_storage || self.is_multisampled { 1 } else { side.ilog2() + 1 },
            samples: if self.is_multisampled { vk::SampleCountFlags::TYPE_4 } else { vk::SampleCountFlags::TYPE_1 },
            usage: if self.is_storage { vk::ImageUsageFlags::STORAGE } else { vk::ImageUsageFlags::SAMPLED },
        })
    }
}

impl Picture {
    pub fn attachment(texel: Texel, side: u32, usage: vk::ImageUsageFlags) -> Self {
        let (view, samples) = (vk::ImageViewType::TYPE_2D, vk::SampleCountFlags::TYPE_1);
        Self {
            texel,
            view,
            extent: vk::Extent3D { width: side, height: side, depth: 1 },
            layers: 1,
            levels: 1,
            samples,
            usage,
        }
    }

    /// All its levels and layers.
    pub fn whole(&self) -> vk::ImageSubresourceRange {
        let is_depth = self.texel.format == Texel::DEPTH.format;
        let aspect = if is_depth { vk::ImageAspectFlags::DEPTH } else { vk::ImageAspectFlags::COLOR };
        vk::ImageSubresourceRange::default().aspect_mask(aspect).level_count(self.levels).layer_count(self.layers)
    }

    /// Where each level lies in a buffer, and that buffer's numbers.
    pub fn in_buffer(&self) -> (Vec<vk::BufferImageCopy>, Layout) {
        let (mut regions, mut offset, Texel { cell, lanes, .. }) = (Vec::new(), 0, self.texel);
        for level in 0..self.levels {
            let [width, height, depth] =
                [self.extent.width, self.extent.height, self.extent.depth].map(|side| (side >> level).max(1));
            let layers = vk::ImageSubresourceLayers::default().aspect_mask(self.whole().aspect_mask);
            let region =
                vk::BufferImageCopy::default().image_subresource(layers.mip_level(level).layer_count(self.layers));
            regions.push(region.buffer_offset(offset as u64).image_extent(vk::Extent3D { width, height, depth }));
            let texels = (width * height * depth * self.layers) as usize;
            offset += (texels * lanes * cell.bytes).next_multiple_of(LEVEL_ALIGNMENT);
        }
        (regions, Layout::packed(cell, offset / cell.bytes))
    }
}
