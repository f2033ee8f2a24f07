//! A texture or surface object is never made up.

use crate::support::Scratch;
use crate::support::standin::Standin;

const KERNELS: &str = "
    typedef cudaTextureObject_t Image;
    namespace app { using Picture = const Image; }
    #define TARGET cudaSurfaceObject_t
    struct Layer { int n; app::Picture levels[2]; };
    struct Scene { unsigned long long seed; Layer layer; };
    struct Sized { unsigned long long seed; char room[sizeof(Image)]; };
    __constant__ Image global;
    __global__ void plain(cudaTextureObject_t image) {}
    __global__ void aliased(app::Picture image) {}
    __global__ void by_macro(TARGET target) { surf1Dwrite(1, target, 0); }
    __global__ void many(const Image* images) {}
    __global__ void member(Scene scene) {}
    template <class T, int N = 2> __global__ void generic(T value) {}
    __global__ void integer(unsigned long long seed, Sized sized) {}";

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_gpu_refuses_them_by_name() {
    let scratch = Scratch::new();
    scratch.write("k.cu", KERNELS);
    scratch.run(["check", "k.cu", "--arch=sm_90"]).succeeds().prints("by_macro");
    for compiler in ["nvrtc", "nvcc"] {
        let script = format!(
            "local function kernel(name) return gpu.kernel {{ file = 'k.cu', name = name, compiler = '{compiler}' }} end
            local one = {{ grid = 1, block = 1 }}
            for name in ('plain aliased by_macro many member generic<Image>'):gmatch '%S+' do
              print(select(2, pcall(kernel(name).launch, kernel(name), one, 0)))
            end
            kernel 'generic<unsigned long long>':launch(one, 1)
            local integer = kernel 'integer'
            integer:launch(one, 1, gpu.struct {{ seed = 1, room = 0 }})
            print(select(2, pcall(integer.set_constant, integer, 'global', 1)))"
        );
        let run = Standin::new(&scratch, "").script(&script, &[]).succeeds();
        assert_eq!(run.stdout.matches("takes a texture or surface").count(), 7, "{}", run.stdout);
        run.prints("aliased: argument 1 (unsigned long long image): it takes a texture")
            .prints("its member 'layer.levels[0]' takes a texture");
    }
}
