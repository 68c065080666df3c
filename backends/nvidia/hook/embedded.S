/* Puts the hook into nvidia.so, so that the backend stays one file. */
  .section .rodata
  .globl polydra_nvidia_hook, polydra_nvidia_hook_size
  .hidden polydra_nvidia_hook, polydra_nvidia_hook_size
polydra_nvidia_hook:
  .incbin HOOK_FILE
1:
  .balign 8
polydra_nvidia_hook_size:
  .quad 1b - polydra_nvidia_hook

  .section .note.GNU-stack, "", %progbits
