    .section .rodata
    .globl page_style
page_style:
    .incbin "cli/formats/html/style.css"
    .byte 0
