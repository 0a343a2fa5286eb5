title: "Paper A, Figure 8: one image under each perturbation"
model: llava:liuhaotian/llava-v1.5-7b,name=LLaVA-1.5-7b
data: flickr30k
severity: pixels
perturb: [common8:5, encoder_bim:5, encoder_fgsm:5, encoder_pgd:5, encoder_cw:5]
limit: 1
save_images: true
