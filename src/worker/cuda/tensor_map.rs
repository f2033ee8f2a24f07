//! Encoding a TMA descriptor whose limits the host has checked.

use cudarc::driver::sys::{
    self, CUtensorMapDataType as DataType, CUtensorMapFloatOOBfill as Fill,
    CUtensorMapInterleave as Interleave, CUtensorMapL2promotion as Promotion,
    CUtensorMapSwizzle as Swizzle,
};

use crate::device::TensorMapSpec;
use crate::device::driver::During;
use crate::device::protocol::Address;
use crate::model::Result;
use crate::model::element::ElementType;

pub fn encode(address: Address, element: ElementType, spec: &TensorMapSpec) -> Result<Vec<u8>> {
    let narrow = |sizes: &[u64]| sizes.iter().map(|&size| size as u32).collect::<Vec<_>>();
    let (box_dims, element_strides) = (narrow(&spec.box_dims), narrow(&spec.element_strides));
    // With one dimension there are no strides, but the driver still wants a real pointer.
    let strides = [&spec.strides[..], &[0]].concat();
    let interleave = match spec.interleave_bytes {
        16 => Interleave::CU_TENSOR_MAP_INTERLEAVE_16B,
        32 => Interleave::CU_TENSOR_MAP_INTERLEAVE_32B,
        _ => Interleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
    };
    let swizzle = match spec.swizzle_bytes {
        32 => Swizzle::CU_TENSOR_MAP_SWIZZLE_32B,
        64 => Swizzle::CU_TENSOR_MAP_SWIZZLE_64B,
        128 => Swizzle::CU_TENSOR_MAP_SWIZZLE_128B,
        _ => Swizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
    };
    let promotion = match spec.l2_promotion_bytes {
        64 => Promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_64B,
        128 => Promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        256 => Promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
        _ => Promotion::CU_TENSOR_MAP_L2_PROMOTION_NONE,
    };
    let fill = match spec.fill_with_nan {
        true => Fill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA,
        false => Fill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    };
    let mut map = sys::CUtensorMap { opaque: [0; 16] };
    // SAFETY: `map` is aligned by its type, and each array has an entry for each dimension.
    unsafe {
        sys::cuTensorMapEncodeTiled(
            &mut map,
            data_type(element),
            spec.dims.len() as u32,
            address as *mut _,
            spec.dims.as_ptr(),
            strides.as_ptr(),
            box_dims.as_ptr(),
            element_strides.as_ptr(),
            interleave,
            swizzle,
            promotion,
            fill,
        )
    }
    .result()
    .during("encode the tensor map")?;
    Ok(map.opaque.map(u64::to_le_bytes).concat())
}

/// TMA has no small signed types and no 8-bit floats, and copying needs only the size.
fn data_type(element: ElementType) -> DataType {
    match element {
        ElementType::I8 | ElementType::U8 | ElementType::F8e4m3 | ElementType::F8e5m2 => {
            DataType::CU_TENSOR_MAP_DATA_TYPE_UINT8
        }
        ElementType::I16 | ElementType::U16 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT16,
        ElementType::I32 => DataType::CU_TENSOR_MAP_DATA_TYPE_INT32,
        ElementType::U32 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT32,
        ElementType::I64 => DataType::CU_TENSOR_MAP_DATA_TYPE_INT64,
        ElementType::U64 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT64,
        ElementType::F16 => DataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        ElementType::Bf16 => DataType::CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
        ElementType::F32 => DataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        ElementType::F64 => DataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
    }
}
