// Has the compiler describe a kernel's parameters and variables, in a constant that is read from its output.
#if !defined(MOONWARP_CPU) && defined(__CUDACC_VER_MAJOR__) && __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 2
#define MOONWARP_SPELLS_NAMES  // These cannot read __PRETTY_FUNCTION__ in a constant.
struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;
struct __nv_fp8_e4m3;
struct __nv_fp8x2_e4m3;
struct __nv_fp8x4_e4m3;
struct __nv_fp8_e5m2;
struct __nv_fp8x2_e5m2;
struct __nv_fp8x4_e5m2;
#endif

namespace moonwarp_signature {

// `code` is 0 for a class, 1 for bool, 2 for signed, 3 for unsigned, 4 for floating point.
template <class T, bool = __is_enum(T)>
struct Number {
  enum { code = 0, size = 0 };
};
template <class T>
struct Number<T, true> : Number<__underlying_type(T)> {};

#define MOONWARP_NUMBER(T, CODE)            \
  template <>                               \
  struct Number<T> {                        \
    enum { code = CODE, size = sizeof(T) }; \
  };
#define MOONWARP_INTEGER(T) MOONWARP_NUMBER(signed T, 2) MOONWARP_NUMBER(unsigned T, 3)
MOONWARP_NUMBER(bool, 1)
MOONWARP_NUMBER(char, (char(-1) < 0 ? 2 : 3))
MOONWARP_INTEGER(char)
MOONWARP_INTEGER(short)
MOONWARP_INTEGER(int)
MOONWARP_INTEGER(long)
MOONWARP_INTEGER(long long)
MOONWARP_NUMBER(float, 4)
MOONWARP_NUMBER(double, 4)

// `indirection` is 0 for a value, 1 for a pointer, 2 for a pointer to const.
template <class T, int Indirection>
struct Is : Number<T> {
  enum { indirection = Indirection };
};
template <class T> struct Traits : Is<T, 0> {};
template <class T> struct Traits<T*> : Is<T, 1> {};
template <class T> struct Traits<volatile T*> : Is<T, 1> {};
template <class T> struct Traits<const T*> : Is<T, 2> {};
template <class T> struct Traits<const volatile T*> : Is<T, 2> {};

// signature.rs reads this layout.
struct Parameter {
  unsigned size;
  unsigned char code, number_size, indirection, unused;
  char function_name[248];
};

constexpr int append(Parameter& parameter, int at, const char* text) {
  while (at < 247 && *text) parameter.function_name[at++] = *text++;
  return at;
}

#ifdef MOONWARP_SPELLS_NAMES
template <class T>
struct Name {
  static constexpr int put(Parameter& to, int at) { return append(to, at, __is_enum(T) ? "enum" : "struct"); }
};
template <class T>
struct Name<T*> {
  static constexpr int put(Parameter& to, int at) { return append(to, Name<T>::put(to, at), "*"); }
};
template <class T>
struct Name<const T> {
  static constexpr int put(Parameter& to, int at) { return Name<T>::put(to, append(to, at, "const ")); }
};
template <class T> struct Name<volatile T> : Name<T> {};
template <class T> struct Name<const volatile T> : Name<const T> {};

#define MOONWARP_NAME(T)                                                           \
  template <>                                                                      \
  struct Name<T> {                                                                 \
    static constexpr int put(Parameter& to, int at) { return append(to, at, #T); } \
  };
#define MOONWARP_LANES(T) MOONWARP_NAME(T##1) MOONWARP_NAME(T##2) MOONWARP_NAME(T##3) MOONWARP_NAME(T##4)
#define MOONWARP_SIGNS(T, V) MOONWARP_NAME(T) MOONWARP_NAME(unsigned T) MOONWARP_LANES(V) MOONWARP_LANES(u##V)
MOONWARP_SIGNS(char, char) MOONWARP_SIGNS(short, short) MOONWARP_SIGNS(int, int)
MOONWARP_SIGNS(long, long) MOONWARP_SIGNS(long long, longlong)
MOONWARP_NAME(float) MOONWARP_LANES(float) MOONWARP_NAME(double) MOONWARP_LANES(double)
MOONWARP_NAME(void) MOONWARP_NAME(bool) MOONWARP_NAME(signed char) MOONWARP_NAME(dim3)
MOONWARP_NAME(__half) MOONWARP_NAME(__half2) MOONWARP_NAME(__nv_bfloat16) MOONWARP_NAME(__nv_bfloat162)
MOONWARP_NAME(__nv_fp8_e4m3) MOONWARP_NAME(__nv_fp8x2_e4m3) MOONWARP_NAME(__nv_fp8x4_e4m3)
MOONWARP_NAME(__nv_fp8_e5m2) MOONWARP_NAME(__nv_fp8x2_e5m2) MOONWARP_NAME(__nv_fp8x4_e5m2)
#endif

template <class MoonwarpType>
constexpr Parameter describe() {
  typedef Traits<MoonwarpType> T;
  Parameter parameter = {sizeof(MoonwarpType), T::code, T::size, T::indirection, 0, {}};
#ifdef MOONWARP_SPELLS_NAMES
  Name<MoonwarpType>::put(parameter, 0);
#else
  append(parameter, 0, __PRETTY_FUNCTION__);
#endif
  return parameter;
}

// From a variable's address, the type of its elements, or its own if it is no array.
template <class T> struct Element { typedef T moonwarp_type; };
template <class T, decltype(sizeof 0) N> struct Element<T[N]> : Element<T> {};
template <class T> struct Element<T[]> : Element<T> {};
template <class Address> struct moonwarp_element;
template <class T> struct moonwarp_element<T*> : Element<T> {};
template <class T> struct moonwarp_element<const T*> : Element<T> {};
template <class T> struct moonwarp_element<volatile T*> : Element<T> {};
template <class T> struct moonwarp_element<const volatile T*> : Element<T> {};

// From a kernel's address, the type of one parameter.
template <int Index, class Kernel>
struct moonwarp_parameter;
template <int Index, class First, class... Rest>
struct moonwarp_parameter<Index, void (*)(First, Rest...)> : moonwarp_parameter<Index - 1, void (*)(Rest...)> {};
template <class First, class... Rest>
struct moonwarp_parameter<0, void (*)(First, Rest...)> {
  typedef First moonwarp_type;
};
template <int Index, class... Types>
struct moonwarp_parameter<Index, void (*)(Types...) noexcept> : moonwarp_parameter<Index, void (*)(Types...)> {};

// The parameters, the variables and one more entry, since a list of nothing but zeros would take
// no room in the compiler's output.
template <int Count>
struct List {
  Parameter parameters[Count + 1];
};

template <class Kernel, class... Variables>
struct moonwarp_of;
template <class... Types, class... Variables>
struct moonwarp_of<void (*)(Types...), Variables...> {
  typedef List<sizeof...(Types) + sizeof...(Variables)> moonwarp_type;
  static constexpr moonwarp_type moonwarp_list() {
    return {{describe<Types>()..., describe<Variables>()..., {1, 0, 0, 0, 0, {}}}};
  }
};
template <class... Types, class... Variables>
struct moonwarp_of<void (*)(Types...) noexcept, Variables...> : moonwarp_of<void (*)(Types...), Variables...> {};

}  // namespace moonwarp_signature
