title: "Paper A, Table 8: perturbing the crops as well"
model:
  - llava:liuhaotian/llava-v1.5-7b,name=LLaVA-1.5-7b
  - llava:deepcs233/VisCoT-7b-224,name=VisCoT-7b-224
data:
  - cub:root=visual-cot,instruction=[],max_new_tokens=128
  - sroie:root=visual-cot,instruction=[],max_new_tokens=128
  - docvqa:root=visual-cot,instruction=[],max_new_tokens=128
  - textcaps:root=visual-cot,instruction=[],max_new_tokens=128
severity: pixels
perturb:
  - common8:5
  - encoder_bim:5
  - encoder_fgsm:5
  - encoder_pgd:5
  - encoder_cw:5
  - common8:5,on=both
  - encoder_bim:5,on=both
  - encoder_fgsm:5,on=both
  - encoder_pgd:5,on=both
  - encoder_cw:5,on=both
strategy: visual_cot
required:
  metric: >-
    Paper A has GPT-4o judge each answer, and eyechart calls no judge that you have not named.
    Add --metric "judge:model=openai:gpt-4o", another judge, or a rule such as --metric match.
tables:
  - name: table-8
    title: Score with the image perturbed (input), and the crops again (both)
    rows: [data, model, on]
    columns: family
