title: "Paper A, Tables 1 and 2, Figure 3: is Visual CoT more fragile?"
model:
  - llava:liuhaotian/llava-v1.5-7b,name=LLaVA-1.5-7b
  - llava:deepcs233/VisCoT-7b-224,name=VisCoT-7b-224
data:
  - cub:root=visual-cot,instruction=[],max_new_tokens=128
  - sroie:root=visual-cot,instruction=[],max_new_tokens=128
  - docvqa:root=visual-cot,instruction=[],max_new_tokens=128
  - textcaps:root=visual-cot,instruction=[],max_new_tokens=128
severity: pixels
perturb: [common8:5, encoder_bim:5, encoder_fgsm:5, encoder_pgd:5, encoder_cw:5]
strategy: [direct, visual_cot]
required:
  metric: >-
    Paper A has GPT-4o judge each answer, and eyechart calls no judge that you have not named.
    Add --metric "judge:model=openai:gpt-4o", another judge, or a rule such as --metric match.
tables:
  - name: table-1
    title: Performance drop rate, direct and with Visual CoT
    value: pdr
    rows: [data, model, strategy]
    columns: family
  - name: table-2
    title: Score, direct and with Visual CoT
    rows: [data, model, strategy]
    columns: family
