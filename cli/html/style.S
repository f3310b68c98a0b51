    .section .rodata
    .globl page_style
page_style:
    .incbin "cli/html/style.css"
    .byte 0
